"""How often each arm answers in each family, against the usability bar."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.usability import BarFigure
from vlmcal.reporting import style
from vlmcal.reporting.dots import Dots, draw_ranges


def describe(settings: BarFigure) -> tuple[str, str]:
    return "Coverage by family", (
        f"The share of items answered at a threshold of {settings.usability.threshold:g}, "
        "with 95% intervals. The dashed line is the bar. A ring is an arm that answers, but less "
        "accurately than the bar demands."
    )


def select(frame: pl.DataFrame, settings: BarFigure) -> pl.DataFrame:
    return frame.drop_nulls("coverage")


def draw(table: pl.DataFrame, settings: BarFigure) -> Figure:
    bar, arms = settings.usability, style.distinct(table, "arm")
    dots = Dots(style.distinct(table, "family"), settings.models)
    table = table.with_columns(hollow=pl.col("accuracy") < bar.accuracy)
    figure, panels = dots.panels([f"{arm} arm" for arm in arms], 2.6)
    for axes, arm in zip(panels, arms, strict=True):
        draw_ranges(axes, table.filter(arm=arm), "family", "coverage", dots)
        axes.axvline(bar.coverage, color=style.GREY, linestyle="--", linewidth=0.8)
        axes.set(xlabel=f"Coverage at {bar.threshold:g}", xlim=(-0.04, 1.04))
    ring = style.key(f"under {bar.accuracy:.0%} accurate", marker="o", mfc="white")
    dots.legend(figure, [ring])
    return figure
