"""A head's AUROC as its training set grows."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting import style

MOST_BANDS = 4


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Learning curve", (
        "Mean AUROC of H-task on the decisive test set, by the number of training labels. Bands, "
        "drawn for up to four models, run from the worst draw to the best."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    return frame.drop_nulls("head_auroc").sort("labels", maintain_order=True)


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    tasks, models = style.distinct(table, "task"), settings.models
    figure, panels = style.wrapped(len(tasks), 3.0, 2.6)
    for axes, task in zip(panels, tasks, strict=True):
        own = table.filter(task=task)
        for model in style.distinct(own, "model"):
            curve, look = own.filter(model=model), style.look(model, models)
            axes.plot(curve["labels"], curve["head_auroc"], **look)
            if len(models) <= MOST_BANDS:
                band = (curve["labels"], curve["head_auroc_low"], curve["head_auroc_high"])
                axes.fill_between(*band, color=look["color"], alpha=0.13, linewidth=0)
            for name, line in (("full_head_auroc", "--"), ("full_platt_auroc", ":")):
                if curve[name][0] is not None:
                    axes.axhline(curve[name][0], color=look["color"], linestyle=line, linewidth=0.9)
        sizes = style.distinct(own, "labels")
        axes.set(title=task, xlabel="Training labels", xscale="log")
        axes.set_xticks(sizes, [f"{size:.0f}" for size in sizes])
        axes.minorticks_off()
    figure.supylabel("AUROC", fontsize="medium")
    keys = [style.key("head, all labels", linestyle="--"), style.key("R1", linestyle=":")]
    style.legend(figure, models, keys)
    return figure
