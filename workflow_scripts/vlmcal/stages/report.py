"""Write `report.html`, and its first screen as `report.findings.json`."""

import re
from collections.abc import Iterator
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
from vlmcal.reporting.origin import origin, without_paths
from vlmcal.reporting.report import FILES, Shown, render_report
from vlmcal.reporting.summary import Notice, Summary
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
    shows_photos: bool  # the report is shared, so it does only where the study names the analysis


def _sections(plan: "Plan") -> list[Section]:
    return [
        Section(
            name=own.name,
            title=own.title,
            figures=list(own.figures),
            tables=list(own.tables),
            standing=plan.protocol.standing(own.name),
            shows_photos=own.name in (plan.study.analyses or ()),
        )
        for own in map(registry.analysis.__getitem__, plan.results.analyses)
    ]


class Settings(Account):
    name: str = taken(lambda plan: plan.study.name)
    note: str | None = taken(lambda plan: plan.study.note)
    sections: list[Section] = taken(_sections)
    skipped: list[tuple[str, str]] = taken(
        lambda plan: [
            (registry.analysis[name].title, lack) for name, lack in plan.results.skipped.items()
        ]
    )
    deferred: list[str] = taken(
        lambda plan: [registry.analysis[name].title for name in plan.results.deferred]
    )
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
    template: list[str] = taken(
        lambda _: [file_digest(PACKAGE / "reporting" / name) for name in FILES]
    )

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
    files = (job.inputs[role] for role in ("figures", "figure_pdfs", "figure_data"))
    for own, png, pdf, data in zip(settings.figures, *files, strict=True):
        title, caption = own.found.load().describe(own.found.read_settings(own.values))
        made = sidecar.beside(png)
        figures[own.part] = Shown(
            title,
            caption,
            png.read_bytes(),
            pdf.read_bytes(),
            data.read_bytes(),
            made and made[1]["id"],
            origin(Chain.behind(made[1], ledger)) if made else {},
        )
    table_data = {file.stem: file.read_bytes() for file in job.inputs["tables"]}
    statistics = job.sources("statistics", settings.sources)
    page, summary = write_page(statistics, figures, table_data, settings)
    job.output(".html").write_text(page, encoding="utf-8")
    job.output(".findings.json").write_text(summary.to_json(), encoding="utf-8")


def write_page(
    statistics: dict[str, pl.DataFrame],
    figures: dict[str, Shown],
    table_data: dict[str, bytes],
    settings: Settings,
) -> tuple[str, Summary]:
    from vlmcal.analyses.data.cautions import reply_examples, unusable_readouts
    from vlmcal.analyses.data.report import size_in_words
    from vlmcal.analyses.scope import pooled

    labels, tables, table_of = settings.model_labels, {}, dict[str, str]()
    for own in settings.tables:
        source = own.found.part.sources[0]
        tables[own.part] = own.found.call(statistics[source], values=own.values).labelled(labels)
        table_of.setdefault(source, own.part)
    statistics = {name: labelled(frame, labels) for name, frame in statistics.items()}
    findings, notices = _findings(statistics, settings), list(_notices(settings))
    if unusable := unusable_readouts(statistics["replies"]):
        notices.append(Notice("Unusable readouts", unusable))
    datasets = [own.name for own in settings.datasets] + [own.name for own in settings.imports]
    summary = Summary.of(findings, notices, list(dict.fromkeys(datasets)))
    page = render_report(
        figures,
        tables,
        table_data,
        **settings.model_dump(exclude={"figures", "tables"}),
        size=size_in_words(pooled(statistics["datasets"]).row(0, named=True)),
        summary=summary,
        findings=findings,
        table_of=table_of,
        standings={
            own.found.part.sources[0]: own.standing for own in (*settings.figures, *settings.tables)
        },
        cautions=conclusions.cautions(statistics),
        reply_examples=reply_examples(statistics["replies"]),
    )
    return page, summary


def _notices(settings: Settings) -> Iterator[Notice]:
    """What the protocol and the choice of models mean for every finding."""
    protocol = settings.protocol or {}
    if protocol.get("sealed"):
        text = "The test split is sealed, and nothing here uses its labels."
        if settings.deferred:
            text += f" These analyses wait for it: {'; '.join(settings.deferred)}."
        yield Notice("Development interim", text)
    elif seen := protocol.get("seen"):
        yield Notice(
            "Exploratory",
            f"Test labels were seen before this study unsealed them: "
            f"{without_paths('; '.join(seen))}. Nothing here is pre-registered evidence.",
        )
    elif changed := protocol.get("since_unsealing"):
        yield Notice(
            "Partly exploratory",
            f"The study changed after its test split was unsealed, in {', '.join(changed)}. What "
            "that affects is marked, and is not pre-registered evidence.",
        )
    if protocol and settings.pooling and not protocol["sealed"]:
        titles = (own.title for own in settings.sections if own.name in settings.pooling)
        yield Notice(
            "Not the test split alone",
            "These sections and their findings also count items whose labels were never sealed: "
            f"{'; '.join(titles)}.",
        )
    if settings.repeated:
        quoted = (", ".join(f"\u201c{name}\u201d" for name in own) for own in settings.repeated)
        yield Notice(
            "Entries of one checkpoint are not independent evidence",
            "Where a finding or a table counts or averages models, it counts each entry. "
            + " ".join(f"These have the same weights: {names}." for names in quoted),
        )


def _findings(statistics: dict[str, pl.DataFrame], settings: Settings) -> dict[str, Finding]:
    """The findings that vlmcal has tested, and after them what plug-ins say of their own tables."""
    from vlmcal.analyses.single_table import finding

    found = conclusions.findings(statistics, by_item=settings.by_item)
    if settings.repeated:
        for name, own_finding in found.items():
            headline, answer = (
                re.sub(r"(?<=\d )models\b", "entries", said)
                for said in (own_finding.headline, own_finding.answer or own_finding.headline)
            )
            found[name] = own_finding._replace(headline=headline, answer=answer)
    for shown in settings.tables:
        own = shown.found.read_settings(shown.values)
        if isinstance(own, OwnTable) and (said := finding(statistics[shown.part], own)):
            found[shown.part] = said
    return found


if __name__ == "__main__":
    main(run, Settings)
