"""HAC with each hallucination score: Figure 9 of the medical paper."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.scope import by_kind, pooled
from vlmcal.reporting import dots


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "HAC with each hallucination score", (
        "Mean and standard deviation over the folds. Lower ACE and ECE are better. Higher AUROC "
        "is better, and 0.5 is chance."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    return by_kind(pooled(frame)).drop_nulls("ece").drop("aurc", "brier", "note")


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    return dots.draw_dot_grid(table, "score", ["ace", "ece", "auroc"], settings.models)
