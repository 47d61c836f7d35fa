"""Reliability diagrams before and after calibration."""

from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.scope import main_strategies
from vlmcal.reporting import style

MOST_STRATEGIES = 4


def describe(settings: dict[str, Any]) -> tuple[str, str]:
    return "Reliability before and after calibration", (
        f"Before and after {settings['headline']}, fitted on the other folds. Points on the "
        "diagonal are calibrated. Bins are 0.1 wide, and one with under ten answers joins its "
        "neighbour. Bars are 95% Jeffreys intervals, which treat answers as independent."
    )


def select(frame: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    return frame if frame["strategy"].n_unique() <= MOST_STRATEGIES else main_strategies(frame)


def draw(table: pl.DataFrame, settings: dict[str, Any]) -> Figure:
    shown = style.distinct(table, "model", "strategy")
    figure, panels = style.wrapped(len(shown), 2.5, 2.65)
    before = {"color": style.GREY, "marker": "o", "mfc": "white", "linestyle": "--"}
    for axes, (model, strategy) in zip(panels, shown, strict=True):
        style.unit_square(axes)
        for stage, look in (("before", before), ("after", style.look(model, settings["models"]))):
            points = table.filter(model=model, strategy=strategy, stage=stage)
            bars = style.error_bars(points, "accuracy")
            axes.errorbar(points["confidence"], points["accuracy"], bars, elinewidth=0.6, **look)
        axes.set(title=f"{model}\n{strategy}", xlabel="Confidence")
    figure.supylabel("Accuracy", fontsize="medium")
    after = style.key(
        f"after {settings['headline']}, in the model's colour", color="k", linestyle="-"
    )
    style.legend(figure, [], [style.key("before", **before), after])
    return figure
