"""Accuracy of the most confident answers as coverage grows: Figure 1 of the yes/no paper."""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.curves import accuracy_curve
from vlmcal.analyses.deciding import column, frame_of, parts, resampler_of, with_intervals
from vlmcal.analyses.heads.arms import R1_CLIPPED, own_arms
from vlmcal.stats.decisions import Decisions
from vlmcal.study.catalogue import DECISIVE

COVERAGES = np.arange(2, 21) / 20


def compute(predictions: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    shown = own_arms(predictions).filter(pl.col("arm") != R1_CLIPPED, test_set=DECISIVE)
    rows = [
        key | point
        for key, own in parts(shown.drop_nulls("logit"), "model", "task", "arm")
        for point in _curve(own, settings)
    ]
    return frame_of(rows, ["model", "task", "arm"], ["coverage", *with_intervals(["accuracy"])])


def _curve(rows: pl.DataFrame, settings: dict[str, Any]) -> list[Row]:
    side = Decisions(column(rows, "label"), column(rows, "logit"))
    curve = accuracy_curve(side.correct, abs(side.logit), COVERAGES, resampler_of(rows, settings))
    return [
        {"n": rows.height, "coverage": coverage}
        | dict(zip(with_intervals(["accuracy"]), point, strict=True))
        for coverage, point in zip(COVERAGES, curve, strict=True)
    ]
