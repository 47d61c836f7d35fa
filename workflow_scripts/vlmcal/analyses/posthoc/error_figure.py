"""Calibration error before and after calibration: Figure 3 of the medical paper."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.posthoc import ErrorFigure
from vlmcal.analyses.scope import by_kind, main_strategies, pooled
from vlmcal.names import UNCALIBRATED
from vlmcal.reporting import dots
from vlmcal.reporting.terms import title

METRICS = ["ece", "ace"]


def describe(settings: ErrorFigure) -> tuple[str, str]:
    methods = " and ".join(title(name, "method") for name in _shown(settings))
    return "Calibration error before and after calibration", (
        "Mean and standard deviation over the folds, before and after "
        f"{methods}. An error near its noise floor cannot be told from "
        "perfect calibration. A fold is small, so these errors are usually higher than those of "
        "all folds together, which the findings give."
    )


def select(frame: pl.DataFrame, settings: ErrorFigure) -> pl.DataFrame:
    rows = main_strategies(by_kind(pooled(frame)), settings).drop_nulls("ece")
    rows = rows.filter(pl.col("method").is_in([UNCALIBRATED, *_shown(settings)]))
    labels = ["model", "dataset", "strategy", "kind", "method", "n", "parse_rate"]
    return rows.select(*labels, "^(ece|ace).*$")


def draw(table: pl.DataFrame, settings: ErrorFigure) -> Figure:
    return dots.draw_dot_grid(table, "method", METRICS, settings.models)


def _shown(settings: ErrorFigure) -> list[str]:
    return list(dict.fromkeys([settings.headline, *settings.plugins]))
