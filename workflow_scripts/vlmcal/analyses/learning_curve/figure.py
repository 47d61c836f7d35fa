"""A head's AUROC as its training set grows."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting import style

MOST_BANDS = 4


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Learning curve", (
        "Mean AUROC of H-task on the decisive test set, by the number of training labels. Bands, "
        "drawn for up to four curves, run from the worst draw to the best."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    return frame.drop_nulls("head_auroc").sort("labels", maintain_order=True)


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    """A panel for each task and a colour for each model. With many models, the two swap."""
    is_swapped = style.are_many(settings.models)
    by_panel, by_colour = ("model", "task") if is_swapped else ("task", "model")
    names = style.distinct(table, "task") if is_swapped else settings.models
    titles = style.distinct(table, by_panel)
    figure, panels = style.titled(titles, 3.0, 2.6)
    for axes, title in zip(panels, titles, strict=True):
        own = table.filter(pl.col(by_panel) == title)
        for curve in own.partition_by(by_colour):
            look = style.nth_look(names.index(curve[by_colour][0]))
            axes.plot(curve["labels"], curve["head_auroc"], **look)
            if len(names) <= MOST_BANDS:
                band = (curve["labels"], curve["head_auroc_low"], curve["head_auroc_high"])
                axes.fill_between(*band, color=look["color"], alpha=0.13, linewidth=0)
            for name, line in (("full_head_auroc", "--"), ("full_platt_auroc", ":")):
                if curve[name][0] is not None:
                    axes.axhline(curve[name][0], color=look["color"], linestyle=line, linewidth=0.9)
        sizes = style.distinct(own, "labels")
        axes.set(xlabel="Training labels", xscale="log")
        axes.set_xticks(sizes, [f"{size:.0f}" for size in sizes])
        axes.minorticks_off()
    figure.supylabel("AUROC", fontsize="medium")
    keys = [style.key(name, **style.nth_look(index)) for index, name in enumerate(names)]
    keys += [style.key("head, all labels", linestyle="--"), style.key("R1", linestyle=":")]
    style.legend(figure, [], keys)
    return figure
