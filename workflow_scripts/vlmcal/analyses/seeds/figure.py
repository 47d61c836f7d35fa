"""Each seed's value with its sampling interval, over a band from the lowest seed to the highest."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.seeds import METRICS, NO_DRAWS
from vlmcal.reporting import style

BAND = "#d9d9d9"
NAME_INCHES = 2.4


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Spread between seeds", (
        "A dot is one seed, and its bar the 95% interval over resampled groups. The grey band "
        "runs from the lowest seed to the highest. Strategies that draw nothing are left out, "
        "unless there is no other."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    drawn = frame.filter(pl.col("why_same").ne_missing(NO_DRAWS))
    return drawn if drawn.height else frame


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    strategies, entries = style.distinct(table, "strategy"), style.distinct(table, "model", "seed")
    names = [style.wrap(_name(*entry), NAME_INCHES) for entry in entries]
    height = 0.55 + len(entries) * (0.1 + 0.15 * style.most_lines(names))
    figure, axes = style.grid(len(strategies), 4, 2.3, height, sharex="col", sharey=True)
    for panels, strategy in zip(axes, strategies, strict=True):
        own = table.filter(strategy=strategy)
        ending = ", which draws nothing" if NO_DRAWS in own["why_same"] else ""
        panels[0].set_title(strategy + ending, loc="left")
        for panel, metric in zip(panels, METRICS, strict=True):
            rows = own.filter(metric=metric).drop_nulls("value")
            _draw_panel(panel, rows, [model for model, _ in entries], settings.models)
    for panel, (metric, name) in zip(axes[-1], METRICS.items(), strict=True):
        panel.set_xlabel(name)
        if not table.filter(metric=metric)["value"].count():
            panel.set_xlim(0, 1)
    axes[0, 0].set_yticks(range(len(names)), names)
    axes[0, 0].set_ylim(len(names) - 0.5, -0.5)
    keys = [
        style.key("one seed, with its sampling interval", marker="o", linestyle="-"),
        style.key("lowest to highest seed", marker="s", markersize=9, color=BAND),
    ]
    style.legend(figure, [], keys)
    return figure


def _name(model: str, seed: str) -> str:
    return model if model.lower().endswith(f"seed {seed}") else f"{model} (seed {seed})"


def _draw_panel(panel: Axes, rows: pl.DataFrame, entries: list[str], models: list[str]) -> None:
    for sweep in rows.partition_by("first_model"):
        places = [entries.index(model) for model in sweep["model"]]
        ends = [min(places) - 0.42, max(places) + 0.42]
        panel.fill_betweenx(ends, min(sweep["value"]), max(sweep["value"]), color=BAND)
        for place, row in zip(places, sweep.iter_slices(1), strict=True):
            bars, look = style.error_bars(row, "value"), style.look(row["model"][0], models)
            panel.errorbar(row["value"], [place], xerr=bars, elinewidth=0.9, **look)
    if rows.is_empty():
        panel.text(0.5, 0.5, "undefined", ha="center", color=style.GREY, transform=panel.transAxes)
    panel.locator_params(axis="x", nbins=4)
    panel.tick_params(axis="y", length=0)
