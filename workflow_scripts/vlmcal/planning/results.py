"""Which analyses a study gets: those that it asks for, or all that its data supports."""

from dataclasses import dataclass

import polars as pl

from vlmcal.errors import InputError
from vlmcal.planning.conditions import unmet_conditions
from vlmcal.study.analyses import ANALYSES, FIGURES, STATISTICS, TABLES
from vlmcal.study.schema import Study


@dataclass(frozen=True)
class Results:
    analyses: list[str]
    skipped: dict[str, str]  # with what each lacks
    deferred: list[str]  # until the test split is unsealed

    @property
    def tables(self) -> list[str]:
        return [table for name in self.analyses for table in ANALYSES[name].tables]

    @property
    def figures(self) -> list[str]:
        return [figure for name in self.analyses for figure in ANALYSES[name].figures]

    @property
    def statistics(self) -> list[str]:
        """Those that a table or figure shows."""
        parts = [*(TABLES[name] for name in self.tables), *(FIGURES[name] for name in self.figures)]
        return sorted({part.source for part in parts})

    def reads(self, frame: str) -> bool:
        return any(_leads_to(name, frame) for name in self.statistics)


def is_wanted(name: str, listed: list[str] | None) -> bool:
    """Whatever reads the gates shows them, so that a failing model is always named."""
    if listed is None or name in listed or ANALYSES[name].always:
        return True
    return name == "gates" and not {"benchmark", "incumbent"}.isdisjoint(listed)


def choose_results(study: Study, items: dict[str, pl.DataFrame], *, sealed: bool) -> Results:
    for_good, for_now = (unmet_conditions(study, items, sealed=s) for s in (False, sealed))
    chosen, deferred = [], []
    skipped: dict[str, str] = {}
    for name, analysis in ANALYSES.items():
        if not is_wanted(name, study.analyses):
            continue
        listed = name in (study.analyses or ())
        lack = " and ".join(for_good[need] for need in analysis.needs if need in for_good)
        if lack and listed:
            raise InputError(f"'{name}' needs {lack}. Add that, or remove the analysis.")
        if lack:
            skipped |= {name: lack} if study.analyses is None and not analysis.always else {}
        elif for_now.keys() & analysis.needs:
            deferred.append(name)
        else:
            chosen.append(name)
    return Results(chosen, skipped, deferred)


def _leads_to(name: str, frame: str) -> bool:
    part = STATISTICS.get(name)
    sources = (part.source, *part.also) if part else ()
    return name == frame or any(_leads_to(source, frame) for source in sources)
