"""The declared comparisons: Table 2 of the yes/no paper, and its three repetitions."""

import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import NO_LOGITS, column, compare, compare_accuracy, frame_of, pair
from vlmcal.analyses.declared import DeclaredSettings
from vlmcal.analyses.readouts import CLIPPED, RAW, SHARED
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family
from vlmcal.stats.decisions import Decisions

METRICS = ["auroc", "brier", "aurc"]
BETTER = ("A better", "B better")
PRIMARY, EQUAL, MCNEMAR = "primary", "equal readouts", "McNemar"
TEST_FAMILIES = {  # Holm's correction covers one of these at a time
    PRIMARY: [RAW],
    EQUAL: ["swapped", "single_pass"],
    "shared calibration": [SHARED],
    "shared calibration, clipped": [SHARED + CLIPPED],
}
LABELS = ["split", "test_family", "arm", "comparison", "model_a", "model_b", "metric", "verdict"]


def compute(arms: pl.DataFrame, settings: DeclaredSettings) -> pl.DataFrame:
    arms, rows = arms.filter(split=settings.evaluated), []
    for name in TEST_FAMILIES:
        rows += bootstrap_family(arms, name, settings)
        rows += _accuracies(arms, settings) if name == PRIMARY else []
    return frame_of([row | {"split": settings.evaluated} for row in rows], LABELS, TEST_NUMBERS)


def bootstrap_family(arms: pl.DataFrame, name: str, settings: DeclaredSettings) -> list[Row]:
    declared = settings.comparisons
    if name == EQUAL and settings.equal_readouts is not None:
        declared = {key: declared[key] for key in settings.equal_readouts}
    family = [
        header | {"test_family": name, "metric": metric} | test
        for arm in TEST_FAMILIES[name]
        for header, paired in _pairs(arms, arm, declared)
        for metric, test in compare(paired, METRICS, settings).items()
    ]
    judge_family(family, settings, BETTER)
    return family


def _pairs(
    arms: pl.DataFrame, arm: str, declared: dict[str, tuple[str, str]]
) -> list[tuple[Row, pl.DataFrame]]:
    return [
        (
            {"arm": arm, "comparison": name, "model_a": a, "model_b": b},
            pair(arms.filter(model=a, arm=arm), arms.filter(model=b, arm=arm)),
        )
        for name, (a, b) in declared.items()
    ]


def _accuracies(arms: pl.DataFrame, settings: DeclaredSettings) -> list[Row]:
    rows: list[Row] = []
    for header, paired in _pairs(arms, RAW, settings.comparisons):
        test: Row = {"note": NO_LOGITS}
        if paired.height:
            label = column(paired, "label")
            a, b = (Decisions(label, column(paired, side)).correct for side in ("logit", "other"))
            test = compare_accuracy(paired, a, b, settings)
        rows.append(
            header | {"test_family": MCNEMAR, "metric": "accuracy", "n": paired.height} | test
        )
    judge_family(rows, settings, BETTER)
    return rows
