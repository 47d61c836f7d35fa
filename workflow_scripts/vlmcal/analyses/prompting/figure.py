"""Strategies compared on one metric: Figures 2, 7 and 8 of the medical paper."""

from itertools import product
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.prompting import MetricFigure
from vlmcal.analyses.scope import by_kind, pooled
from vlmcal.reporting import dots, style
from vlmcal.reporting.finding import questions


def describe(settings: MetricFigure) -> tuple[str, str]:
    better = "Higher" if settings.metric == "auroc" else "Lower"
    return f"{settings.metric.upper()} by strategy", (
        f"Uncalibrated, with the mean over the models of each size tier. {better} is better. "
        "Strategies may differ in the share of replies that could be parsed, and imported ones in "
        "their models and items, which the figure does not allow for; see the table."
    )


def select(frame: pl.DataFrame, settings: MetricFigure) -> pl.DataFrame:
    labels = ["tier", "model", "is_mean", "dataset", "strategy", "kind", "n", "parse_rate"]
    rows = by_kind(pooled(frame)).drop_nulls(settings.metric)
    return rows.select(*labels, f"^{settings.metric}.*$")


def draw(table: pl.DataFrame, settings: MetricFigure) -> Figure:
    return (_by_model if style.are_many(settings.models) else _by_tier)(table, settings)


def _by_tier(table: pl.DataFrame, settings: MetricFigure) -> Figure:
    metric, names = settings.metric, style.distinct(table, "strategy")
    tiers, kinds = style.distinct(table, "tier"), sorted(style.distinct(table, "kind"))
    each, shown = table.filter(is_mean=False), list(product(tiers, kinds))
    layouts = {
        tier: dots.Dots(names, settings.models, style.distinct(each.filter(tier=tier), "model"))
        for tier in tiers
    }
    tallest = max(layouts.values(), key=lambda layout: layout.row_inches)
    titles = [f"{questions(kind)}; models: {tier}" for tier, kind in shown]
    figure, panels = tallest.panels(titles, 3.6, len(kinds))
    dots.share_x(panels)
    mean: dict[str, Any] = {
        "color": "#bbbbbb",
        "marker": "|",
        "markersize": 15,
        "markeredgewidth": 4,
    }
    for axes, (tier, kind) in zip(panels, shown, strict=True):
        rows = table.filter(tier=tier, kind=kind)
        for strategy, value in rows.filter("is_mean").select("strategy", metric).iter_rows():
            axes.plot(value, names.index(strategy), **mean)
        dots.draw_dots(axes, rows.filter(is_mean=False), "strategy", metric, layouts[tier])
    tallest.legend(figure, [style.key("mean", **mean), *dots.keys(each)])
    return figure


def _by_model(table: pl.DataFrame, settings: MetricFigure) -> Figure:
    """A row for each model, and under the models of each tier a row for their mean."""
    name = pl.when("is_mean").then(pl.format("MEAN, {}", "tier")).otherwise("model")
    tier = pl.col("tier").cast(pl.Enum(style.distinct(table, "tier")))
    table = table.with_columns(model=name).sort(tier, "is_mean", maintain_order=True)
    kinds, strategies = sorted(style.distinct(table, "kind")), style.distinct(table, "strategy")
    layout = dots.Dots(strategies, settings.models, style.distinct(table, "model"))
    figure, panels = layout.panels(list(map(questions, kinds)), 3.6)
    dots.share_x(panels)
    for axes, kind in zip(panels, kinds, strict=True):
        dots.draw_dots(axes, table.filter(kind=kind), "strategy", settings.metric, layout)
    layout.legend(figure, dots.keys(table))
    return figure
