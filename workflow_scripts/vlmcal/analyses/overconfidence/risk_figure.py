"""The error rate when a model abstains wherever it is least confident."""

import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting import style
from vlmcal.reporting.curves import draw_coverage
from vlmcal.reporting.finding import questions

MOST_BANDS = 4
OTHERS = "#d9d9d9"


def describe(settings: FigureSettings) -> tuple[str, str]:
    bands = "Bands, drawn for up to four models,"
    if style.are_many(settings.models):
        bands = "Bands, drawn for up to four strategies,"
    return "Risk against coverage", (
        "The error rate when only the most confident share of the questions is answered. A curve "
        f"that falls to the left means that abstaining helps. {bands} are 95% intervals over "
        "resampled groups."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    return frame


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    models = settings.models
    figure = _by_model(table) if style.are_many(models) else _by_strategy(table, models)
    figure.axes[0].set_ylim(bottom=0)
    figure.supylabel("Error rate", fontsize="medium")
    return figure


def _by_strategy(table: pl.DataFrame, models: list[str]) -> Figure:
    shown = style.distinct(table, "strategy", "kind")
    figure, panels = style.titled([f"{own}, {questions(kind)}" for own, kind in shown], 2.5, 2.3)
    for axes, (strategy, kind) in zip(panels, shown, strict=True):
        for curve in table.filter(strategy=strategy, kind=kind).partition_by("model"):
            look = style.look(curve["model"][0], models) | {"markevery": (3, 4)}
            draw_coverage(axes, curve, "risk", look, band=len(models) <= MOST_BANDS)
    style.legend(figure, models)
    return figure


def _by_model(table: pl.DataFrame) -> Figure:
    """With one strategy, the other models' curves lie behind each model's, to compare it with."""
    models, shown = style.distinct(table, "model"), style.distinct(table, "strategy", "kind")
    figure, panels = style.titled(models, 2.5, 2.1)
    behind = table.partition_by("model") if len(shown) == 1 else []
    for axes, model in zip(panels, models, strict=True):
        lines = [curve.select("coverage", "risk").to_numpy() for curve in behind]
        axes.add_collection(LineCollection(lines, color=OTHERS, linewidth=0.6, zorder=0))
        for curve in table.filter(model=model).partition_by("strategy"):
            look = style.nth_look(shown.index(curve.select("strategy", "kind").row(0)))
            look["markevery"] = (3, 4)
            draw_coverage(axes, curve, "risk", look, band=len(shown) <= MOST_BANDS)
    keys = [
        style.key(f"{strategy}, {questions(kind)}", linestyle="-", **style.nth_look(index))
        for index, (strategy, kind) in enumerate(shown)
    ]
    others = [style.key("the other models", linestyle="-", color=OTHERS)] if behind else []
    style.legend(figure, [], [*keys, *others])
    return figure
