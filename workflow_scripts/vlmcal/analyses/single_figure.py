"""Draw the figure of an analysis that has its own `draw`, in the style of the others."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal import registry
from vlmcal.analyses.analysis import OwnTable
from vlmcal.analyses.single_table import made
from vlmcal.reporting import style


def describe(settings: OwnTable) -> tuple[str, str]:
    analysis = registry.analysis[settings.analysis]
    return analysis.title, analysis.caption


def select(frame: pl.DataFrame, settings: OwnTable) -> pl.DataFrame:
    return frame


def draw(table: pl.DataFrame, settings: OwnTable) -> Figure:
    figure, ((axes,),) = style.grid(1, 1, 5, 2.8)
    axes.set_prop_cycle(color=style.COLOURS)
    with registry.analysis.entry(settings.analysis).named_in_errors():
        made(settings).draw(table, axes)
    return figure
