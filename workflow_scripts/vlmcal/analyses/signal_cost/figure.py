"""Each hallucination score's gain in AUROC against its cost."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting.style import GREY, distinct, error_bars, grid, legend, look


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Gain against cost", (
        "What each hallucination score adds to AUROC under HAC, and the model's time for one "
        "question, with 95% intervals. The cheapest score is at the top."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    columns = pl.col("model", "strategy", "kind", "score", "n", "^(difference|seconds).*$")
    return frame.drop_nulls("difference").select(columns)


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    """Scores that share a request cost the same, and would overlap in a scatter plot."""
    prices = table.group_by("score", maintain_order=True).agg(pl.col("seconds").mean())
    scores = prices.sort("seconds", maintain_order=True)["score"].to_list()
    models, strategies, kinds = (distinct(table, name) for name in ("model", "strategy", "kind"))
    height = len(scores) * (0.16 + 0.07 * len(models)) + 0.4
    figure, panels = grid(len(strategies), len(kinds) + 1, 2.6, height, sharey=True, sharex="col")
    for (strategy, model), own in table.group_by("strategy", "model", maintain_order=True):
        *gains, cost = panels[strategies.index(strategy)]
        nudge = 0.7 * ((models.index(model) + 0.5) / len(models) - 0.5)
        by_kind = [
            (axes, own.filter(kind=kind), "difference")
            for axes, kind in zip(gains, kinds, strict=True)
        ]
        for axes, rows, name in [*by_kind, (cost, own.filter(kind=own["kind"][-1]), "seconds")]:
            if rows.height:
                places = [scores.index(score) + nudge for score in rows["score"]]
                appearance = look(model, settings.models) | {"linestyle": "", "linewidth": 0.9}
                axes.errorbar(rows[name], places, xerr=error_bars(rows, name), **appearance)
                axes.set_title(f"{strategy}, {rows['kind'][0]}")
    for *gains, cost in panels:
        cost.set(xlim=(0, None), yticks=range(len(scores)), yticklabels=scores)
        cost.set_ylim(len(scores) - 0.5, -0.5)
        for axes in gains:
            axes.axvline(0, color=GREY, linewidth=0.8)
    for axes, label in zip(
        panels[-1], [*["Gain in AUROC"] * len(kinds), "Seconds a question"], strict=True
    ):
        axes.set_xlabel(label)
    legend(figure, [model for model in settings.models if model in models])
    return figure
