"""Strategies compared on one metric: Figures 2, 7 and 8 of the medical paper."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.prompting import MetricFigure
from vlmcal.analyses.scope import by_kind, pooled
from vlmcal.reporting import dots, style


def describe(settings: MetricFigure) -> tuple[str, str]:
    better = "Higher" if settings.metric == "auroc" else "Lower"
    return f"{settings.metric.upper()} by strategy", (
        f"Uncalibrated, with the mean over the models of each size tier. {better} is better. "
        "Strategies may differ in the share of replies that could be parsed; see the table."
    )


def select(frame: pl.DataFrame, settings: MetricFigure) -> pl.DataFrame:
    labels = ["tier", "model", "is_mean", "dataset", "strategy", "kind", "n", "parse_rate"]
    rows = by_kind(pooled(frame)).drop_nulls(settings.metric)
    return rows.select(*labels, f"^{settings.metric}.*$")


def draw(table: pl.DataFrame, settings: MetricFigure) -> Figure:
    metric, names = settings.metric, style.distinct(table, "strategy")
    tiers, kinds = style.distinct(table, "tier"), sorted(style.distinct(table, "kind"))
    each = table.filter(is_mean=False)
    members = {tier: style.distinct(each.filter(tier=tier), "model") for tier in tiers}
    height = dots.panel_height(len(names), max(map(len, members.values())))
    figure, axes = style.grid(len(tiers), len(kinds), 3.6, height, sharex="all", sharey=True)
    mean = {"color": "#bbbbbb", "marker": "|", "markersize": 15, "markeredgewidth": 4}
    for row, tier in enumerate(tiers):
        for column, kind in enumerate(kinds):
            panel, rows = axes[row, column], table.filter(tier=tier, kind=kind)
            for strategy, value in rows.filter("is_mean").select("strategy", metric).iter_rows():
                panel.plot(value, names.index(strategy), **mean)
            dots.draw_dots(
                panel, rows.filter(is_mean=False), "strategy", names, metric, settings.models
            )
            panel.set_title(f"{kind} questions; models: {tier}")
            panel.tick_params(labelbottom=True)
    style.legend(figure, settings.models, [style.key("mean", **mean), *dots.keys(each)])
    return figure
