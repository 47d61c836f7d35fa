"""The error rate when a model abstains wherever it is least confident."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting import style
from vlmcal.reporting.curves import draw_coverage

MOST_BANDS = 4


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Risk against coverage", (
        "The error rate when only the most confident share of the questions is answered. A curve "
        "that falls to the left means that abstaining helps. Bands, drawn for up to four models, "
        "are 95% intervals over resampled groups."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    return frame


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    shown, models = style.distinct(table, "strategy", "kind"), settings.models
    figure, panels = style.wrapped(len(shown), 2.5, 2.3)
    for axes, (strategy, kind) in zip(panels, shown, strict=True):
        for (model,), curve in table.filter(strategy=strategy).group_by(
            "model", maintain_order=True
        ):
            look = style.look(model, models) | {"markevery": (3, 4)}
            draw_coverage(axes, curve, "risk", look, band=len(models) <= MOST_BANDS)
        axes.set(title=f"{strategy}, {kind} questions")
    panels[0].set_ylim(bottom=0)
    figure.supylabel("Error rate", fontsize="medium")
    style.legend(figure, models)
    return figure
