"""Which analyses a study gets: those that it asks for, or all that its data supports."""

import csv
from collections import Counter
from dataclasses import dataclass

from vlmcal.errors import InputError
from vlmcal.locations import PUBLISHED
from vlmcal.study.analyses import ALWAYS, ANALYSES, FIGURES, TABLES
from vlmcal.study.schema import Study


@dataclass(frozen=True)
class Results:
    analyses: list[str]
    skipped: dict[str, str]  # with what each lacks

    @property
    def tables(self) -> list[str]:
        return [table for name in self.analyses for table in ANALYSES[name].tables]

    @property
    def figures(self) -> list[str]:
        return [figure for name in self.analyses for figure in ANALYSES[name].figures]

    @property
    def statistics(self) -> list[str]:
        parts = [*(TABLES[name] for name in self.tables), *(FIGURES[name] for name in self.figures)]
        return sorted({part.source for part in parts})


def choose_results(study: Study) -> Results:
    unmet = _unmet_conditions(study)
    lacks = {
        name: " and ".join(unmet[need] for need in analysis.needs if need in unmet)
        for name, analysis in ANALYSES.items()
    }
    if study.analyses is None:
        skipped = {name: lack for name, lack in lacks.items() if lack}
        return Results([name for name in ANALYSES if name not in skipped], skipped)
    for name in study.analyses:
        if lacks[name]:
            raise InputError(f"'{name}' needs {lacks[name]}. Add that, or remove the analysis.")
    return Results([name for name in ANALYSES if name in (*study.analyses, ALWAYS)], {})


def _unmet_conditions(study: Study) -> dict[str, str]:
    sized = {(m.lineage, m.size) for m in study.models.values() if m.lineage and m.size}
    conditions = {
        "two_models": (len(study.models) > 1, "two models"),
        "two_datasets": (len(study.datasets) > 1, "two data sets"),
        "two_strategies": (len(study.strategies) > 1, "two strategies"),
        "two_scores": (len(study.hallucination) > 1, "two hallucination scores"),
        "hallucination": (bool(study.hallucination), "a hallucination score"),
        "vase": ("vase" in study.hallucination, "the vase score"),
        "sampling": ("sampling" in study.strategies, "the sampling strategy"),
        "lineage": (
            max(Counter(lineage for lineage, _ in sized).values(), default=0) > 1,
            "two models of one lineage and different sizes",
        ),
        "published": (_is_published(study), "a model and a data set of the medical paper"),
    }
    return {name: words for name, (met, words) in conditions.items() if not met}


def _is_published(study: Study) -> bool:
    ids = {model.id for model in study.models.values()}
    formats = {dataset.format for dataset in study.datasets.values()}
    with PUBLISHED.open(encoding="utf-8", newline="") as file:
        return any(row["id"] in ids and row["dataset"] in formats for row in csv.DictReader(file))
