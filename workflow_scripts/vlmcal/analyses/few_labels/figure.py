"""What a head gains over Platt scaling, on few labels."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting import style
from vlmcal.reporting.dots import draw_ranges, panel_height


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "A head's gain on few labels", (
        "Test AUROC of a head, less that of Platt scaling on the same labels. Marks are means over "
        "the draws, and bars run from the worst draw to the best. An empty row lacks the labels."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    return frame.drop_nulls("gain")


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    sizes, families = sorted(style.distinct(table, "labels")), style.distinct(table, "family")
    models = settings.models
    figure, panels = style.wrapped(len(sizes), 2.9, panel_height(len(families), len(models)))
    for axes, size in zip(panels, sizes, strict=True):
        if axes is not panels[0]:
            axes.sharex(panels[0])
        draw_ranges(axes, table.filter(labels=size), families, "gain", models)
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        axes.set(title=f"{size:.0f} labels", xlabel="AUROC, head \u2212 Platt")
    style.legend(figure, models)
    return figure
