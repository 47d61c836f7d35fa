"""Each hallucination score's gain in AUROC against its cost."""

from itertools import product

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting.dots import Dots, draw_ranges, share_x
from vlmcal.reporting.style import GREY, distinct
from vlmcal.reporting.terms import title


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Gain against cost", (
        "What each hallucination score adds to AUROC under HAC, and the model's time for one "
        "question, with 95% intervals. The scores are in order of cost, the cheapest first."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    columns = pl.col("model", "strategy", "kind", "score", "n", "^(difference|seconds).*$")
    return frame.drop_nulls("difference").select(columns)


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    """Scores that share a request cost the same, and would overlap in a scatter plot."""
    prices = table.group_by("score", maintain_order=True).agg(pl.col("seconds").mean())
    scores = prices.sort("seconds", maintain_order=True, nulls_last=True)["score"].to_list()
    models, strategies, kinds = (distinct(table, name) for name in ("model", "strategy", "kind"))
    dots, across = Dots(scores, settings.models, models), len(kinds) + 1
    shown = list(product(strategies, [*kinds, None]))  # the last panel of a row has the cost
    priced = table.filter(pl.col("kind") == pl.col("kind").last().over("strategy", "model"))
    titles = [
        f"{name}, {_named([kind] if kind else distinct(priced.filter(strategy=name), 'kind'))}"
        for name, kind in shown
    ]
    figure, panels = dots.panels(titles, 2.6, across)
    for column in range(across):
        share_x(panels[column::across])
    for axes, (strategy, kind) in zip(panels, shown, strict=True):
        rows = (table.filter(kind=kind) if kind else priced).filter(strategy=strategy)
        draw_ranges(axes, rows, "score", "difference" if kind else "seconds", dots)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_xlabel("Gain in AUROC" if kind else "Seconds a question")
    dots.legend(figure)
    return figure


def _named(kinds: list[str]) -> str:
    return " or ".join(title(kind, "kind") for kind in kinds)
