"""Calibration against the number of draws: Figures 4 to 6 of the medical paper, a row each."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.scope import by_kind, pooled
from vlmcal.reporting import style

METRICS = ["ece", "ace", "auroc"]


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Calibration against the number of draws", (
        "The sampling confidence simulated with fewer draws, averaged over closed and open "
        "questions. Bands are one standard deviation over the simulations."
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
    tiers = style.distinct(table, "tier")
    figure, axes = style.grid(len(tiers), len(METRICS), 3.0, 2.3, sharey="col")
    for row, tier in enumerate(tiers):
        in_tier = table.filter(tier=tier)
        for panel, metric in zip(axes[row], METRICS, strict=True):
            for (model,), curve in in_tier.group_by("model", maintain_order=True):
                look, draws = style.look(model, settings.models), curve["draws"]
                mean, sd = curve[metric], curve[f"{metric}_sd"]
                panel.plot(draws, mean, **look)
                panel.fill_between(
                    draws, mean - sd, mean + sd, color=look["color"], alpha=0.15, lw=0
                )
                if metric != "auroc":
                    panel.plot(draws, curve[f"{metric}_floor"], ":", color=look["color"])
            ticks = [tick for tick in (1, 3, 5, 10, 20, 50, 100) if tick <= max(in_tier["draws"])]
            panel.set(xscale="log", xlabel="Draws", ylabel=metric.upper(), title=f"models: {tier}")
            panel.set_xticks(ticks, map(str, ticks))
            panel.minorticks_off()
    style.legend(figure, settings.models, [style.key("noise floor", linestyle=":")])
    return figure
