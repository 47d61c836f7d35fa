"""A panel that compares categories on one metric, with a dot for each model."""

from collections.abc import Sequence

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vlmcal.reporting import style

LOW_PARSE_RATE = 0.5


def draw_dots(
    axes: Axes,
    rows: pl.DataFrame,
    category: str,
    names: Sequence[str],
    metric: str,
    models: Sequence[str],
) -> None:
    """Categories run down the side. Bars show a standard deviation, and ticks a noise floor."""
    present = style.distinct(rows, "model")
    for row in rows.drop_nulls(metric).iter_rows(named=True):
        look = style.look(row["model"], models)
        look["markerfacecolor"] = "white" if row["parse_rate"] < LOW_PARSE_RATE else None
        height = names.index(row[category]) + _dodge(present.index(row["model"]), len(present))
        axes.errorbar(row[metric], height, xerr=row.get(f"{metric}_sd"), elinewidth=0.7, **look)
        if row.get(f"{metric}_floor") is not None:
            axes.plot(row[f"{metric}_floor"], height, marker="|", markersize=7, color=look["color"])
    axes.axvline(0.5 if metric == "auroc" else 0, color="#bbbbbb", linewidth=0.8, zorder=1)
    axes.set_xlabel(metric.upper())
    _list_categories(axes, names)


def _list_categories(axes: Axes, names: Sequence[str]) -> None:
    for index in range(0, len(names), 2):
        axes.axhspan(index - 0.5, index + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(axis="y", length=0)


def _dodge(index: int, count: int) -> float:
    """An offset that keeps models apart within one category."""
    return (index - (count - 1) / 2) * 0.8 / count


def panel_height(categories: int, models: int) -> float:
    return 0.55 + categories * max(0.3, 0.095 * models)


def draw_ranges(
    axes: Axes, rows: pl.DataFrame, names: Sequence[str], metric: str, models: Sequence[str]
) -> None:
    """Families run down the side, with a bar from `_low` to `_high`. A `hollow` row has a ring."""
    for row in rows.drop_nulls(metric).iter_slices(1):
        model = row["model"][0]
        look = style.look(model, models)
        look["markerfacecolor"] = "white" if "hollow" in row and row["hollow"][0] else None
        height = names.index(row["family"][0]) + _dodge(models.index(model), len(models))
        axes.errorbar(
            row[metric], [height], xerr=style.error_bars(row, metric), elinewidth=0.7, **look
        )
    _list_categories(axes, names)


def keys(table: pl.DataFrame) -> list[Line2D]:
    """The legend's entries for the marks that this table needs."""
    found = []
    if any(column.endswith("_floor") for column in table.columns):
        found.append(style.key("noise floor", marker="|", markersize=7))
    if (table["parse_rate"] < LOW_PARSE_RATE).any():
        found.append(style.key(f"under {LOW_PARSE_RATE:.0%} parsed", marker="o", mfc="white"))
    return found


def draw_dot_grid(
    table: pl.DataFrame, category: str, metrics: list[str], models: list[str]
) -> Figure:
    """A row of panels for each metric, and a column for each strategy and kind."""
    shown, names = style.distinct(table, "strategy", "kind"), style.distinct(table, category)
    height = panel_height(len(names), len(models))
    figure, axes = style.grid(len(metrics), len(shown), 2.4, height, sharex="row", sharey=True)
    for column, (strategy, kind) in enumerate(shown):
        axes[0, column].set_title(f"{strategy}, {kind} questions")
        rows = table.filter(strategy=strategy, kind=kind)
        for row, metric in enumerate(metrics):
            draw_dots(axes[row, column], rows, category, names, metric, models)
    style.legend(figure, models, keys(table))
    return figure
