"""Accuracy of the most confident answers as coverage grows: Figure 1 of the yes/no paper."""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import Resampler, column, frame_of, parts, with_intervals
from vlmcal.analyses.heads.arms import R1_CLIPPED, own_arms
from vlmcal.stats.bootstrap import interval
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
    resampler = Resampler(rows, settings)
    side = resampler.decisions(column(rows, "logit"))
    curve = {"coverage": COVERAGES}
    curve["accuracy"] = side.accuracy_curve(COVERAGES, np.ones((1, resampler.image.max() + 1)))[0]
    draws = resampler.draw(lambda weights: side.accuracy_curve(COVERAGES, weights), ["accuracy"])
    if draws is not None:
        curve["accuracy_low"], curve["accuracy_high"] = interval(draws)
    return pl.DataFrame(curve).with_columns(n=rows.height).to_dicts()
