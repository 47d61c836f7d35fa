"""Accuracy of the most confident answers, for each arm of the heads study."""

from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.reporting import style
from vlmcal.reporting.curves import draw_coverage
from vlmcal.study.slices import Slice

LOOKS: dict[str, dict[str, Any]] = {
    "R0": {"color": style.GREY, "linestyle": ":"},
    "R1": {"color": "#000000", "linestyle": "--"},
    "H-task": {"color": "#882255", "linestyle": "-"},
    "H-shared": {"color": "#44AA99", "linestyle": "-."},
}
WITH_BANDS = ("R1", "H-task")


def describe(settings: Slice) -> tuple[str, str]:
    return "Accuracy against coverage", (
        "Accuracy on the decisive test sets when only the most confident share of the photos is "
        "answered. The right end answers them all. Bands are 95% intervals for R1 and H-task."
    )


def select(frame: pl.DataFrame, settings: Slice) -> pl.DataFrame:
    return frame


def draw(table: pl.DataFrame, settings: Slice) -> Figure:
    shown = style.distinct(table, "model", "task")
    sizes = [table.filter(model=model, task=task)["n"][0] for model, task in shown]
    titles = [f"{model}\n{task}, n = {n}" for (model, task), n in zip(shown, sizes, strict=True)]
    figure, panels = style.titled(titles, 2.6, 2.25)
    for axes, (model, task) in zip(panels, shown, strict=True):
        own = table.filter(model=model, task=task)
        for arm in style.distinct(own, "arm"):
            draw_coverage(axes, own.filter(arm=arm), "accuracy", LOOKS[arm], band=arm in WITH_BANDS)
    figure.supylabel("Accuracy", fontsize="medium")
    style.legend(figure, [], [style.key(arm, **LOOKS[arm]) for arm in style.distinct(table, "arm")])
    return figure
