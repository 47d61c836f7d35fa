"""What a head gains over Platt scaling, on few labels."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting import style
from vlmcal.reporting.dots import Dots, draw_ranges, share_x


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "A head's gain on few labels", (
        "Test AUROC of a head, less that of Platt scaling on the same labels. Marks are means over "
        "the draws, and bars run from the worst draw to the best. An empty row lacks the labels."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    return frame.drop_nulls("gain")


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    sizes = sorted(style.distinct(table, "labels"))
    dots = Dots(style.distinct(table, "family"), settings.models)
    figure, panels = dots.panels([f"{size:.0f} labels" for size in sizes], 2.9)
    share_x(panels)
    for axes, size in zip(panels, sizes, strict=True):
        draw_ranges(axes, table.filter(labels=size), "family", "gain", dots)
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        axes.set_xlabel("AUROC, head \u2212 Platt")
    dots.legend(figure)
    return figure
