"""Every metric of every model and arm, pooled and by family."""

from typing import Any

import polars as pl

from vlmcal.analyses.benchmark.readouts import ARMS, CLIPPED, families
from vlmcal.analyses.deciding import describe, frame_of, metric_names, parts, with_intervals
from vlmcal.study.catalogue import POOLED


def compute(arms: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    names, shown = (
        metric_names(settings["thresholds"]),
        [*ARMS, *(arm + CLIPPED for arm in ARMS[1:])],
    )
    arms = arms.filter(pl.col("arm").is_in(shown), split=settings["evaluated"])
    arms = arms.sort(pl.col("arm").cast(pl.Enum(shown)), maintain_order=True)
    rows = [
        model | key | {"family": family} | describe(part, names, settings)
        for model, own in parts(arms, "model")
        for key, whole in parts(own, "split", "arm")
        for family, part in families(whole)
        if family == POOLED or key["arm"] in ARMS
    ]
    return frame_of(
        rows, ["split", "model", "arm", "family"], [*with_intervals(names), "ece_floor"]
    )
