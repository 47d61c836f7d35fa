"""The arms of the heads study, and the rows that each is fitted and scored on."""

import polars as pl

from vlmcal.analyses.features import with_hidden
from vlmcal.analyses.readouts import in_both_orders

R0, R1, R1_CLIPPED, H_TASK, H_SHARED = "R0", "R1", "R1-clipped", "H-task", "H-shared"
BASELINE = "baseline"
WORDINGS = {H_TASK: "original", H_SHARED: "shared"}
SET = ["model", "task", "test_set"]


def passes(scores: pl.DataFrame, features: pl.DataFrame, arm: str, family: str) -> pl.DataFrame:
    return with_hidden(
        in_both_orders(scores).filter(wording=WORDINGS[arm], family=family), features
    )


def training(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("split").is_in(["train", "dev"]))


def tested(rows: pl.DataFrame, datasets: list[str]) -> pl.DataFrame:
    return rows.filter(pl.col("dataset").is_in(datasets), split="test")


def own_arms(predictions: pl.DataFrame) -> pl.DataFrame:
    """Drop each task's head on the other tasks' photos, which only chaining reads."""
    return predictions.filter(pl.col("head") == pl.col("task"))
