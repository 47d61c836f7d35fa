"""Reliability diagrams before and after calibration."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.posthoc import (
    HeadlineFigure,
)
from vlmcal.analyses.scope import main_strategies
from vlmcal.reporting import style
from vlmcal.reporting.curves import draw_reliability
from vlmcal.reporting.terms import title

MOST_STRATEGIES = 4


def describe(settings: HeadlineFigure) -> tuple[str, str]:
    method = title(settings.headline, "method")
    return "Reliability before and after calibration", (
        f"Before and after {method}, fitted on the other folds. Points on the "
        "diagonal are calibrated. Bins are 0.1 wide, and one with under ten answers joins its "
        "neighbour. Bars are 95% intervals, which allow for answers that share a group."
    )


def select(frame: pl.DataFrame, settings: HeadlineFigure) -> pl.DataFrame:
    return (
        frame
        if frame["strategy"].n_unique() <= MOST_STRATEGIES
        else main_strategies(frame, settings)
    )


def draw(table: pl.DataFrame, settings: HeadlineFigure) -> Figure:
    shown = style.distinct(table, "model", "strategy")
    figure, panels = style.titled([f"{model}\n{strategy}" for model, strategy in shown], 2.5, 2.7)
    before = {"color": style.GREY, "marker": "o", "mfc": "white", "linestyle": "--"}
    for axes, (model, strategy) in zip(panels, shown, strict=True):
        own = table.filter(model=model, strategy=strategy)
        after = style.look(model, settings.models)
        draw_reliability(
            axes, [(own.filter(stage="before"), before), (own.filter(stage="after"), after)]
        )
        axes.set_aspect("auto")  # a fixed one lets the layout push a long title off the figure
    figure.supylabel("Accuracy", fontsize="medium")
    method = title(settings.headline, "method")
    key = style.key(f"after {method}, in the model's colour", color="k", linestyle="-")
    if style.are_many(settings.models):
        key = style.key(f"after {method}", linestyle="-", **style.nth_look(0))
    style.legend(figure, [], [style.key("before", **before), key])
    return figure
