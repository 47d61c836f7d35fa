"""Which analyses a study gets: those that it asks for, or all that its data supports."""

from dataclasses import dataclass

import polars as pl

from vlmcal import registry
from vlmcal.analyses import catalogue
from vlmcal.analyses.needs import LABELS, Facts
from vlmcal.errors import InputError
from vlmcal.imports.summary import Summary
from vlmcal.study.schema import Study


@dataclass(frozen=True)
class Results:
    analyses: list[str]
    skipped: dict[str, str]  # with what each lacks
    deferred: list[str]  # until the test split is unsealed
    pooling: list[str]  # which count items outside the test split together with those in it

    @property
    def tables(self) -> list[str]:
        return [table for name in self.analyses for table in registry.analysis[name].tables]

    @property
    def figures(self) -> list[str]:
        return [figure for name in self.analyses for figure in registry.analysis[name].figures]

    @property
    def statistics(self) -> list[str]:
        """The frames that a table or figure shows."""
        declared = [registry.analysis[name] for name in self.analyses]
        parts = (part for own in declared for part in (*own.tables.values(), *own.figures.values()))
        return sorted({source for part in parts for source in part.sources})

    def reads(self, frame: str) -> bool:
        return any(_leads_to(name, frame) for name in self.statistics)


def choose_results(
    study: Study,
    items: dict[str, pl.DataFrame],
    *,
    sealed: bool,
    imports: dict[str, Summary] | None = None,
) -> Results:
    for_good, for_now = (Facts(study, items, own, imports or {}) for own in (False, sealed))
    chosen, deferred = [], []
    skipped: dict[str, str] = {}
    for name in study.usual_analyses if study.analyses is None else registry.analysis.names():
        analysis = registry.analysis[name]
        if not catalogue.is_wanted(name, study.analyses):
            continue
        lack = " and ".join(need.words for need in analysis.needs if not need.is_met(for_good))
        if lack and name in (study.analyses or ()):
            raise InputError(f"'{name}' needs {lack}. Add that, or remove the analysis.")
        if lack:
            skipped |= (
                {name: lack} if study.analyses is None and not analysis.is_always_made else {}
            )
        elif all(need.is_met(for_now) for need in analysis.needs):
            chosen.append(name)
        else:
            deferred.append(name)
    has_open_items = bool(for_now.splits.union(*(run.splits for run in for_now.runs)) - {"test"})
    pooling = [
        name for name in chosen if has_open_items and LABELS in registry.analysis[name].needs
    ]
    return Results(chosen, skipped, deferred, pooling)


def _leads_to(name: str, frame: str) -> bool:
    sources = (
        () if name in catalogue.STAGE_FRAMES else catalogue.find("statistics", name).part.sources
    )
    return name == frame or any(_leads_to(source, frame) for source in sources)
