"""How often each model's answer changes under rotation, what that costs, and where it leans."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.scope import pooled
from vlmcal.reporting import dots, style

MOST_WRITTEN = 8  # positions. More leave no room for a number in each
ACCURACIES = {"accuracy_first": (-0.17, None), "accuracy_every": (0.17, "white")}  # offset, fill


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Position bias", (
        "The share of items whose answer changes when the options are rotated; accuracy in the "
        "data's own order and in every rotation; and how far each position's share of the picks "
        "lies above or below that of a model blind to order, in percentage points. Bars are 95% "
        "intervals over resampled groups."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    labels = ["dataset", "model", "n", "position", "picked", "unbiased", "difference"]
    return pooled(frame).select(*labels, "^(changed|accuracy_first|accuracy_every).*$")


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    rows = table.filter(position="A").sort("changed", "model")
    models = rows["model"].to_list()
    width = max(2.8, 0.14 * table["position"].n_unique())
    figure, (changes, accuracies, picks) = dots.model_rows(3, models, width, row_inches=0.25)
    for place, row in enumerate(rows.iter_slices(1)):
        look = style.look(row["model"][0], settings.models)
        look.update(elinewidth=0.7, clip_on=False)
        changes.errorbar(row["changed"], [place], xerr=style.error_bars(row, "changed"), **look)
        for name, (offset, fill) in ACCURACIES.items():
            bars = style.error_bars(row, name)
            accuracies.errorbar(row[name], [place + offset], xerr=bars, mfc=fill, **look)
    _draw_picks(picks, table, models)
    for panel, label in ((changes, "Answer changed"), (accuracies, "Accuracy")):
        panel.set(xlabel=label, xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    keys = [
        style.key("right in its own order", marker="o"),
        style.key("right in every rotation", marker="o", mfc="white"),
    ]
    style.legend(figure, [], keys)
    return figure


def _draw_picks(axes: Axes, table: pl.DataFrame, models: list[str]) -> None:
    positions = sorted(style.distinct(table, "position"))
    points = np.full((len(models), len(positions)), np.nan)
    for model, position, difference in table.select("model", "position", "difference").rows():
        points[models.index(model), positions.index(position)] = 100 * difference
    reach = max(10, np.nanmax(np.abs(points)))  # so that a slight lean stays pale
    image = axes.imshow(points, cmap="PuOr_r", vmin=-reach, vmax=reach, aspect="auto", zorder=1)
    if len(positions) > MOST_WRITTEN:
        axes.figure.colorbar(image, ax=axes, label="Points")
    else:
        for row, column in np.argwhere(np.isfinite(points)):
            value = points[row, column]
            ink = "white" if abs(value) > 0.6 * reach else "black"
            axes.text(column, row, f"{value:+z.0f}", ha="center", va="center", color=ink)
    axes.set_xticks(range(len(positions)), positions)
    axes.set_xlabel("Excess picks by position (points)")
    axes.tick_params(length=0)
