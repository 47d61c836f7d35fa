"""Does calibration fitted on the other families lower the pooled ECE? The models are one family."""

from typing import Any

import polars as pl

from vlmcal.analyses.benchmark.readouts import RAW, SHARED
from vlmcal.analyses.deciding import compare, frame_of, pair, parts
from vlmcal.analyses.verdicts import LOWER_OR_HIGHER, TEST_NUMBERS, judge_family


def compute(arms: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = [
        key
        | {"metric": "ece"}
        | compare(pair(own.filter(arm=SHARED), own.filter(arm=RAW)), ["ece"], settings)["ece"]
        for key, own in parts(arms.filter(split=settings["evaluated"]), "split", "model")
    ]
    judge_family(rows, settings, LOWER_OR_HIGHER)
    return frame_of(rows, ["split", "model", "metric", "verdict"], TEST_NUMBERS)
