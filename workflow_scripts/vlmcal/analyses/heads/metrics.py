"""Score the arms of the heads study, alone, in pairs and at every coverage."""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.curves import accuracy_curve
from vlmcal.analyses.deciding import (
    column,
    compare,
    describe,
    frame_of,
    metric_names,
    pair,
    parts,
    resampler_of,
    with_intervals,
)
from vlmcal.analyses.head_arms import BASELINE, H_SHARED, H_TASK, R1, R1_CLIPPED, SET, own_arms
from vlmcal.analyses.settings import Deciding, DecisionMetrics
from vlmcal.names import DECISIVE
from vlmcal.stats.decisions import Decisions

PAIRS = [(H_TASK, R1), (H_SHARED, R1), (H_SHARED, H_TASK), (H_TASK, BASELINE)]
COVERAGES = np.arange(2, 21) / 20


def compute(predictions: pl.DataFrame, settings: DecisionMetrics) -> pl.DataFrame:
    """Every metric of every arm on every test set: Table 5 of the yes/no paper."""
    names, rows = metric_names(settings.thresholds), []
    for key, own in parts(own_arms(predictions), *SET, "arm"):
        says_yes = pl.col("logit") >= 0
        row = own.select(
            parse_rate=pl.col("logit").count() / pl.len(),
            distinct_values=pl.col("logit").drop_nulls().n_unique(),
            accuracy_on_yes=says_yes.filter("label").mean(),
            accuracy_on_no=(~says_yes).filter(~pl.col("label")).mean(),
        )
        rows.append(key | row.row(0, named=True) | describe(own, names, settings))
    extras = ["ece_floor", "accuracy_on_yes", "accuracy_on_no", "parse_rate", "distinct_values"]
    return frame_of(rows, [*SET, "arm"], [*with_intervals(names), *extras])


def differences(predictions: pl.DataFrame, settings: Deciding) -> pl.DataFrame:
    """Paired differences in AUROC between arms, on every test set. They are not corrected."""
    rows = [
        key
        | {"arm_a": a, "arm_b": b}
        | compare(pair(own.filter(arm=a), own.filter(arm=b)), ["auroc"], settings)["auroc"]
        for key, own in parts(own_arms(predictions), *SET)
        for a, b in PAIRS
        if a in own["arm"] and b in own["arm"]
    ]
    return frame_of(rows, [*SET, "arm_a", "arm_b"], ["a", "b", *with_intervals(["difference"])])


def coverage_curves(predictions: pl.DataFrame, settings: Deciding) -> pl.DataFrame:
    """Accuracy of the most confident answers as coverage grows: Figure 1 of the yes/no paper."""
    shown = own_arms(predictions).filter(pl.col("arm") != R1_CLIPPED, test_set=DECISIVE)
    rows = [
        key | point
        for key, own in parts(shown.drop_nulls("logit"), "model", "task", "arm")
        for point in _curve(own, settings)
    ]
    return frame_of(rows, ["model", "task", "arm"], ["coverage", *with_intervals(["accuracy"])])


def _curve(rows: pl.DataFrame, settings: Deciding) -> list[Row]:
    side = Decisions(column(rows, "label"), column(rows, "logit"))
    curve = accuracy_curve(side.correct, abs(side.logit), COVERAGES, resampler_of(rows, settings))
    return [
        {"n": rows.height, "coverage": coverage}
        | dict(zip(with_intervals(["accuracy"]), point, strict=True))
        for coverage, point in zip(COVERAGES, curve, strict=True)
    ]
