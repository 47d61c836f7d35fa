"""Calibration error before and after calibration: Figure 3 of the medical paper."""

from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.scope import by_kind, main_strategies, pooled
from vlmcal.reporting import dots
from vlmcal.study.catalogue import UNCALIBRATED

METRICS = ["ece", "ace"]


def describe(settings: dict[str, Any]) -> tuple[str, str]:
    return "Calibration error before and after calibration", (
        f"Mean and standard deviation over the folds, before and after {settings['headline']}. "
        "An error near its noise floor cannot be told from perfect calibration."
    )


def select(frame: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = main_strategies(by_kind(pooled(frame))).drop_nulls("ece")
    rows = rows.filter(pl.col("method").is_in([UNCALIBRATED, settings["headline"]]))
    labels = ["model", "dataset", "strategy", "kind", "method", "n", "parse_rate"]
    return rows.select(*labels, "^(ece|ace).*$")


def draw(table: pl.DataFrame, settings: dict[str, Any]) -> Figure:
    return dots.draw_dot_grid(table, "method", METRICS, settings["models"])
