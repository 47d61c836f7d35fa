"""Score the benchmark's arms, sum them up by model, and test shared calibration."""

import polars as pl

from vlmcal.analyses.benchmark import MetricSettings
from vlmcal.analyses.deciding import (
    compare,
    describe,
    frame_of,
    metric_names,
    pair,
    parts,
    with_intervals,
)
from vlmcal.analyses.readouts import ARMS, CLIPPED, RAW, SHARED, families
from vlmcal.analyses.settings import Evaluating, Thresholds
from vlmcal.analyses.verdicts import LOWER_OR_HIGHER, TEST_NUMBERS, judge_family
from vlmcal.names import POOLED
from vlmcal.stats.decisions import at


def compute(arms: pl.DataFrame, settings: MetricSettings) -> pl.DataFrame:
    """Every metric of every model and arm, pooled and by family."""
    names, shown = (
        metric_names(settings.thresholds),
        [*ARMS, *(arm + CLIPPED for arm in ARMS[1:])],
    )
    arms = arms.filter(pl.col("arm").is_in(shown), split=settings.evaluated)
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


def summarise(metrics: pl.DataFrame, gates: pl.DataFrame, settings: Thresholds) -> pl.DataFrame:
    """One row for each model: Table 1 of the yes/no paper."""
    pooled, threshold = metrics.filter(family=POOLED), settings.thresholds[0]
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


def test_shared(arms: pl.DataFrame, settings: Evaluating) -> pl.DataFrame:
    """Does calibration on the other families lower the pooled ECE? The models are one family."""
    rows = [
        key
        | {"metric": "ece"}
        | compare(pair(own.filter(arm=SHARED), own.filter(arm=RAW)), ["ece"], settings)["ece"]
        for key, own in parts(arms.filter(split=settings.evaluated), "split", "model")
    ]
    judge_family(rows, settings, LOWER_OR_HIGHER)
    return frame_of(rows, ["split", "model", "metric", "verdict"], TEST_NUMBERS)
