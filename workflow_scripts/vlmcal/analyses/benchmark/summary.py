"""One row for each model: Table 1 of the yes/no paper."""

from typing import Any

import polars as pl

from vlmcal.analyses.benchmark.readouts import RAW, SHARED
from vlmcal.analyses.deciding import with_intervals
from vlmcal.stats.decisions import at
from vlmcal.study.catalogue import POOLED


def compute(metrics: pl.DataFrame, gates: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    pooled, threshold = metrics.filter(family=POOLED), settings["thresholds"][0]
    raw = pooled.filter(arm=RAW).select(
        "split", "model", "n", *with_intervals(["auroc"]), "ece", "ece_floor"
    )
    shared = pooled.filter(arm=SHARED).select(
        "model",
        shared_ece="ece",
        shared_ece_floor="ece_floor",
        shared_coverage=at("coverage", threshold),
        shared_accuracy=at("accuracy", threshold),
        note="note",
    )
    costs = gates.select("model", "seconds", "seconds_p95", "peak_gb", "hardware", gates="passed")
    return raw.join(costs, on="model", maintain_order="left").join(
        shared, on="model", maintain_order="left"
    )
