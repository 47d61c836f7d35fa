"""Accuracy of the most confident answers, for each arm of the heads study."""

from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.reporting import style

LOOKS: dict[str, dict[str, Any]] = {
    "R0": {"color": style.GREY, "linestyle": ":"},
    "R1": {"color": "#000000", "linestyle": "--"},
    "H-task": {"color": "#882255", "linestyle": "-"},
    "H-shared": {"color": "#44AA99", "linestyle": "-."},
}
WITH_BANDS = ("R1", "H-task")


def describe(settings: dict[str, Any]) -> tuple[str, str]:
    return "Accuracy against coverage", (
        "Accuracy on the decisive test sets when only the most confident share of the photos is "
        "answered. The right end answers them all. Bands are 95% intervals for R1 and H-task."
    )


def select(frame: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    return frame


def draw(table: pl.DataFrame, settings: dict[str, Any]) -> Figure:
    shown = style.distinct(table, "model", "task")
    figure, panels = style.wrapped(len(shown), 2.6, 2.4)
    for axes, (model, task) in zip(panels, shown, strict=True):
        own = table.filter(model=model, task=task)
        for arm in style.distinct(own, "arm"):
            curve = own.filter(arm=arm)
            axes.plot(curve["coverage"], curve["accuracy"], **LOOKS[arm])
            if arm in WITH_BANDS:
                band = (curve["coverage"], curve["accuracy_low"], curve["accuracy_high"])
                axes.fill_between(*band, color=LOOKS[arm]["color"], alpha=0.1, linewidth=0)
        axes.set(
            title=f"{model}\n{task}, n = {own['n'][0]}", xlabel="Share answered", xlim=(0, 1.03)
        )
    figure.supylabel("Accuracy", fontsize="medium")
    style.legend(figure, [], [style.key(arm, **LOOKS[arm]) for arm in style.distinct(table, "arm")])
    return figure
