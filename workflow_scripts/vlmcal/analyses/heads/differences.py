"""Paired differences in AUROC between arms, on every test set. They are not corrected."""

from typing import Any

import polars as pl

from vlmcal.analyses.deciding import compare, frame_of, pair, parts, with_intervals
from vlmcal.analyses.heads.arms import BASELINE, H_SHARED, H_TASK, R1, SET, own_arms

PAIRS = [(H_TASK, R1), (H_SHARED, R1), (H_SHARED, H_TASK), (H_TASK, BASELINE)]


def compute(predictions: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = [
        key
        | {"arm_a": a, "arm_b": b}
        | compare(pair(own.filter(arm=a), own.filter(arm=b)), ["auroc"], settings)["auroc"]
        for key, own in parts(own_arms(predictions), *SET)
        for a, b in PAIRS
        if a in own["arm"] and b in own["arm"]
    ]
    return frame_of(rows, [*SET, "arm_a", "arm_b"], ["a", "b", *with_intervals(["difference"])])
