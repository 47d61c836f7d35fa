"""The error rate when a model abstains wherever it is least confident."""

from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.reporting import style

MOST_BANDS = 4


def describe(settings: dict[str, Any]) -> tuple[str, str]:
    return "Risk against coverage", (
        "The error rate when only the most confident share of the questions is answered. A curve "
        "that falls to the left means that abstaining helps. Bands, drawn for up to four models, "
        "are 95% intervals over resampled images."
    )


def select(frame: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    return frame


def draw(table: pl.DataFrame, settings: dict[str, Any]) -> Figure:
    shown, models = style.distinct(table, "strategy", "kind"), settings["models"]
    figure, panels = style.wrapped(len(shown), 2.5, 2.3)
    for axes, (strategy, kind) in zip(panels, shown, strict=True):
        for (model,), curve in table.filter(strategy=strategy).group_by(
            "model", maintain_order=True
        ):
            look = style.look(model, models)
            axes.plot(curve["coverage"], curve["risk"], markevery=(3, 4), **look)
            if len(models) <= MOST_BANDS:
                band = (curve["coverage"], curve["risk_low"], curve["risk_high"])
                axes.fill_between(*band, color=look["color"], alpha=0.13, linewidth=0)
        axes.set(title=f"{strategy}, {kind} questions", xlabel="Share answered", xlim=(0, 1.03))
    panels[0].set_ylim(bottom=0)
    figure.supylabel("Error rate", fontsize="medium")
    style.legend(figure, models)
    return figure
