"""Panels that compare categories and models on one metric, with a dot for each pair of them."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vlmcal.reporting import style
from vlmcal.reporting.finding import questions

LOW_PARSE_RATE = 0.5
LABEL_INCHES = 3.6  # a longer name down the side takes several lines


class Dots:
    """Categories run down the side and models have colours. With many models, the two swap."""

    def __init__(
        self, categories: Sequence[str], models: Sequence[str], shown: Sequence[str] | None = None
    ) -> None:
        """`models` are all of the study's, and `shown` those that need room, in their order."""
        self._models, self._is_swapped = models, style.are_many(models)
        shown = models if shown is None else shown
        self.rows, self._series = (shown, categories) if self._is_swapped else (categories, shown)

    @property
    def row_inches(self) -> float:
        if self._is_swapped:
            return 0.12 + 0.07 * len(self._series)
        return max(0.3, 0.095 * len(self._series))

    def place(self, category: str, model: str) -> tuple[float, dict[str, Any]]:
        """The height and the look of one dot."""
        row, series = (model, category) if self._is_swapped else (category, model)
        index, count = self._series.index(series), len(self._series)
        look = style.nth_look(index) if self._is_swapped else style.look(model, self._models)
        return self.rows.index(row) + (index - (count - 1) / 2) * 0.8 / count, look

    def panels(
        self, titles: Sequence[str], width: float, across: int = 4
    ) -> tuple[Figure, list[Axes]]:
        titles = [style.wrap(title, width - 0.4) for title in titles]
        figure, panels = model_rows(len(titles), self.rows, width, self.row_inches, across)
        above = style.LINE_INCHES * (style.most_lines(titles) - 1) * -(-len(titles) // across)
        figure.set_figheight(figure.get_figheight() + above)
        for axes, title in zip(panels, titles, strict=True):
            axes.set_title(title)
        return figure, panels

    def legend(self, figure: Figure, others: Sequence[Line2D] = ()) -> None:
        series = enumerate(self._series if self._is_swapped else ())
        keys = [style.key(name, **style.nth_look(index)) for index, name in series]
        style.legend(figure, self._models, [*keys, *others])


def model_rows(
    panels: int, names: Sequence[str], width: float, row_inches: float = 0.2, across: int = 4
) -> tuple[Figure, list[Axes]]:
    """Panels with these names down the side, however long. The name at index i lies at y = i."""
    labels = [style.wrap(name, LABEL_INCHES) for name in names]
    row_inches = max(row_inches, 0.04 + style.LINE_INCHES * style.most_lines(labels))
    figure, found = style.wrapped(panels, width, 0.55 + len(names) * row_inches, across)
    figure.set_figwidth(figure.get_figwidth() + max(0, max(map(style.inches, labels)) - 0.6))
    for axes in found:
        list_categories(axes, labels)
    return figure, found


def list_categories(axes: Axes, names: Sequence[str]) -> None:
    for index in range(0, len(names), 2):
        axes.axhspan(index - 0.5, index + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(axis="y", length=0)


def share_x(panels: Sequence[Axes]) -> None:
    for axes in panels[1:]:
        axes.sharex(panels[0])


def draw_dots(axes: Axes, rows: pl.DataFrame, category: str, metric: str, dots: Dots) -> None:
    """Bars show a standard deviation, and ticks a noise floor."""
    for row in rows.drop_nulls(metric).iter_rows(named=True):
        height, look = dots.place(row[category], row["model"])
        look["markerfacecolor"] = "white" if row["parse_rate"] < LOW_PARSE_RATE else None
        axes.errorbar(row[metric], height, xerr=row.get(f"{metric}_sd"), elinewidth=0.7, **look)
        if row.get(f"{metric}_floor") is not None:
            axes.plot(row[f"{metric}_floor"], height, marker="|", markersize=7, color=look["color"])
    axes.axvline(0.5 if metric == "auroc" else 0, color="#bbbbbb", linewidth=0.8, zorder=1)
    axes.set_xlabel(metric.upper())


def draw_ranges(axes: Axes, rows: pl.DataFrame, category: str, metric: str, dots: Dots) -> None:
    """Bars run from `_low` to `_high`. A `hollow` row has a ring."""
    for row in rows.drop_nulls(metric).iter_slices(1):
        height, look = dots.place(row[category][0], row["model"][0])
        look["markerfacecolor"] = "white" if "hollow" in row and row["hollow"][0] else None
        axes.errorbar(
            row[metric], [height], xerr=style.error_bars(row, metric), elinewidth=0.7, **look
        )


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
    """A panel for each metric, strategy and kind. Several strategies and kinds lie side by side."""
    shown = style.distinct(table, "strategy", "kind")
    dots = Dots(style.distinct(table, category), models, style.distinct(table, "model"))
    titles = [f"{strategy}, {questions(kind)}" for strategy, kind in shown] * len(metrics)
    figure, panels = dots.panels(titles, 2.6, len(shown) if len(shown) > 1 else len(metrics))
    for start in range(0, len(panels), len(shown)):
        share_x(panels[start : start + len(shown)])
    for axes, (metric, (strategy, kind)) in zip(panels, product(metrics, shown), strict=True):
        draw_dots(axes, table.filter(strategy=strategy, kind=kind), category, metric, dots)
    dots.legend(figure, keys(table))
    return figure
