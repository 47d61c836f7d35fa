"""Calibration against the number of draws: Figures 4 to 6 of the medical paper, a row each."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.scope import by_kind, pooled
from vlmcal.reporting import style

METRICS = ["ece", "ace", "auroc"]
FLOOR = "noise floor"


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Calibration against the number of draws", (
        "The sampling confidence simulated with fewer draws, averaged over the kinds of "
        "question. Bands are one standard deviation over the simulations."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    rows = by_kind(pooled(frame)).drop_nulls("ece")
    spread = pl.col("^.*_sd$")
    return rows.group_by("tier", "model", "dataset", "draws", maintain_order=True).agg(
        pl.col("n").sum(),
        pl.col("parse_rate", *METRICS, "ece_floor", "ace_floor").mean(),
        (spread**2).sum().sqrt() / spread.count(),  # the kinds are simulated independently
    )


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    models = settings.models
    return _by_model(table) if style.are_many(models) else _by_tier(table, models)


def _by_tier(table: pl.DataFrame, models: list[str]) -> Figure:
    tiers = style.distinct(table, "tier")
    figure, axes = style.grid(len(tiers), len(METRICS), 3.0, 2.3, sharey="col")
    for row, tier in enumerate(tiers):
        in_tier = table.filter(tier=tier)
        for panel, metric in zip(axes[row], METRICS, strict=True):
            for curve in in_tier.partition_by("model"):
                _draw_curve(panel, curve, metric, style.look(curve["model"][0], models))
            _mark_draws(panel, in_tier)
            panel.set(ylabel=metric.upper(), title=f"models: {tier}")
    style.legend(figure, models, [style.key(FLOOR, linestyle=":")])
    return figure


def _by_model(table: pl.DataFrame) -> Figure:
    curves = table.partition_by("model")
    looks = {metric: style.nth_look(index) for index, metric in enumerate(METRICS)}
    figure, panels = style.titled([curve["model"][0] for curve in curves], 2.5, 2.3)
    for axes, curve in zip(panels, curves, strict=True):
        for metric, look in looks.items():
            _draw_curve(axes, curve, metric, look)
        _mark_draws(axes, curve)
    figure.supylabel("ECE, ACE and AUROC", fontsize="medium")
    keys = [style.key(metric.upper(), **look) for metric, look in looks.items()]
    style.legend(figure, [], [*keys, style.key(FLOOR, linestyle=":")])
    return figure


def _draw_curve(axes: Axes, curve: pl.DataFrame, metric: str, look: dict[str, Any]) -> None:
    draws, mean, sd = curve["draws"], curve[metric], curve[f"{metric}_sd"]
    axes.plot(draws, mean, **look)
    axes.fill_between(draws, mean - sd, mean + sd, color=look["color"], alpha=0.15, lw=0)
    if metric != "auroc":
        axes.plot(draws, curve[f"{metric}_floor"], ":", color=look["color"])


def _mark_draws(axes: Axes, rows: pl.DataFrame) -> None:
    ticks = [tick for tick in (1, 3, 5, 10, 20, 50, 100) if tick <= max(rows["draws"])]
    axes.set(xscale="log", xlabel="Draws")
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
