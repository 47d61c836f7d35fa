"""Write `report.html`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from vlmcal import registry
from vlmcal.analyses import catalogue, conclusions
from vlmcal.analyses.analysis import OwnTable
from vlmcal.digests import file_digest
from vlmcal.locations import PACKAGE
from vlmcal.provenance import sidecar
from vlmcal.provenance.chain import Chain
from vlmcal.provenance.ledger import Ledger
from vlmcal.registry import Registered
from vlmcal.reporting.finding import Finding
from vlmcal.reporting.labels import labelled
from vlmcal.reporting.report import Shown, render_report
from vlmcal.reporting.summary import Summary
from vlmcal.stages import figure, table
from vlmcal.stages.account import Account
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Section(Slice):
    name: str
    title: str
    figures: list[str]
    tables: list[str]
    standing: str | None


def _sections(plan: "Plan") -> list[Section]:
    return [
        Section(
            name=own.name,
            title=own.title,
            figures=list(own.figures),
            tables=list(own.tables),
            standing=plan.protocol.standing(own.name),
        )
        for own in map(registry.analysis.__getitem__, plan.results.analyses)
    ]


class Settings(Account):
    name: str = taken(lambda plan: plan.study.name)
    note: str | None = taken(lambda plan: plan.study.note)
    sections: list[Section] = taken(_sections)
    skipped: dict[str, str] = taken(lambda plan: plan.results.skipped)
    deferred: list[str] = taken(lambda plan: plan.results.deferred)
    pooling: list[str] = taken(lambda plan: plan.results.pooling)
    protocol: dict[str, Any] | None = taken(lambda plan: plan.protocol.summary())
    sources: dict[str, int] = taken(lambda plan: plan.count_files(plan.results.statistics))
    tables: list[table.Settings] = taken(
        lambda plan: [table.Settings.of(plan, table=name) for name in plan.results.tables]
    )
    figures: list[figure.Settings] = taken(
        lambda plan: [figure.Settings.of(plan, figure=name) for name in plan.results.figures]
    )
    model_labels: dict[str, str] = taken(lambda plan: plan.study.labels)
    by_item: bool = taken(lambda plan: plan.study.bootstrap.unit == "item")
    template: str = taken(lambda _: file_digest(PACKAGE / "reporting" / "report.html.j2"))

    def extensions(self) -> list[Registered]:
        return [registry.analysis.entry(section.name) for section in self.sections]

    def modules(self) -> list[str]:
        declared = (registry.analysis[section.name] for section in self.sections)
        wording = [
            catalogue.module_of(own.name, code)
            for own in declared
            for code in (*own.findings.values(), *own.cautions.values())
        ]
        return [*wording, *(own.found.module for own in (*self.tables, *self.figures))]


def run(job: Job, settings: Settings) -> None:
    ledger, figures = Ledger(Path()), {}
    for own, png, data in zip(
        settings.figures, job.inputs["figures"], job.inputs["figure_data"], strict=True
    ):
        title, caption = own.found.load().describe(own.found.read_settings(own.values))
        made = sidecar.beside(png)
        chain = Chain.behind(made[1], ledger).sections() if made else {}
        figures[own.part] = Shown(
            title, caption, png.read_bytes(), data.read_bytes(), made and made[1]["id"], chain
        )
    statistics = job.sources("statistics", settings.sources)
    job.output(".html").write_text(write_page(statistics, figures, settings), encoding="utf-8")
    shown = {name: labelled(frame, settings.model_labels) for name, frame in statistics.items()}
    summary = Summary.of(_findings(shown, settings))
    job.output(".findings.json").write_text(summary.to_json([]), encoding="utf-8")


def write_page(
    statistics: dict[str, pl.DataFrame], figures: dict[str, Shown], settings: Settings
) -> str:
    from vlmcal.analyses.data.cautions import reply_examples, unusable_readouts
    from vlmcal.analyses.data.report import size_in_words
    from vlmcal.analyses.scope import pooled

    labels, tables = settings.model_labels, {}
    for own in settings.tables:
        whole = own.found.call(statistics[own.found.part.sources[0]], values=own.values)
        tables[own.part] = whole.labelled(labels)
    statistics = {name: labelled(frame, labels) for name, frame in statistics.items()}
    return render_report(
        figures,
        tables,
        **settings.model_dump(exclude={"figures", "tables"}),
        size=size_in_words(pooled(statistics["datasets"]).row(0, named=True)),
        findings=_findings(statistics, settings),
        standings={
            own.found.part.sources[0]: own.standing for own in (*settings.figures, *settings.tables)
        },
        cautions=conclusions.cautions(statistics),
        unusable_readouts=unusable_readouts(statistics["replies"]),
        reply_examples=reply_examples(statistics["replies"]),
    )


def _findings(statistics: dict[str, pl.DataFrame], settings: Settings) -> dict[str, Finding]:
    """The findings that vlmcal has tested, and after them what plug-ins say of their own tables."""
    from vlmcal.analyses.single_table import finding

    found = conclusions.findings(statistics, by_item=settings.by_item)
    if settings.repeated:
        for name, own_finding in found.items():
            headline = re.sub(r"(?<=\d )models\b", "entries", own_finding.headline)
            found[name] = own_finding._replace(headline=headline)
    for shown in settings.tables:
        own = shown.found.read_settings(shown.values)
        if isinstance(own, OwnTable) and (said := finding(statistics[shown.part], own)):
            found[shown.part] = said
    return found


if __name__ == "__main__":
    main(run, Settings)
