"""Mean confidence against accuracy: Figure 1 of the medical paper."""

from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.scope import by_kind, pooled
from vlmcal.reporting import dots, style
from vlmcal.reporting.finding import questions

FILLS = {"closed": "full", "open": "none", "choice": "left", "unknown": "bottom"}
SIDES: dict[str, tuple[str, dict[str, Any]]] = {
    "scored_accuracy": ("accuracy", {"color": "#000000", "marker": "o"}),
    "confidence": ("mean confidence", {"color": style.COLOURS[1], "marker": "D", "markersize": 4}),
}


def describe(settings: FigureSettings) -> tuple[str, str]:
    reading = "A model in the shaded half is overconfident."
    if style.are_many(settings.models):
        reading = (
            "A model whose confidence lies to the right of its accuracy is overconfident. The "
            "largest gap is at the top."
        )
    return "Confidence against accuracy", (
        f"{reading} Bars are 95% intervals over resampled groups. Only answers that have a "
        "confidence count."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    labels = ["model", "dataset", "strategy", "kind", "n", "parse_rate"]
    rows = by_kind(pooled(frame)).drop_nulls("confidence")
    return rows.select(*labels, "^(confidence|scored_accuracy).*$")


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    return (
        _in_rows(table) if style.are_many(settings.models) else _in_squares(table, settings.models)
    )


def _in_squares(table: pl.DataFrame, models: list[str]) -> Figure:
    strategies, kinds = style.distinct(table, "strategy"), sorted(style.distinct(table, "kind"))
    fills = FILLS if len(kinds) > 1 else dict.fromkeys(kinds, "full")
    figure, panels = style.titled(strategies, 2.5, 2.5)
    for axes, strategy in zip(panels, strategies, strict=True):
        style.unit_square(axes)
        for row in table.filter(strategy=strategy).iter_slices(1):
            axes.errorbar(
                row["confidence"],
                row["scored_accuracy"],
                style.error_bars(row, "scored_accuracy"),
                style.error_bars(row, "confidence"),
                elinewidth=0.7,
                markersize=6,
                fillstyle=fills[row["kind"][0]],
                **style.look(row["model"][0], models),
            )
        axes.set_xlabel("Mean confidence")
    figure.supylabel("Accuracy", fontsize="medium")
    keys = [style.key(questions(kind), marker="o", fillstyle=fills[kind]) for kind in kinds]
    style.legend(figure, models, keys)
    return figure


def _in_rows(table: pl.DataFrame) -> Figure:
    gap = (pl.col("confidence") - pl.col("scored_accuracy")).mean().over("model")
    models = style.distinct(table.sort(gap, descending=True, maintain_order=True), "model")
    shown = style.distinct(table, "strategy", "kind")
    width = 3.4 if len(shown) == 1 else 2.6
    figure, panels = dots.model_rows(len(shown), models, width, 0.23)
    dots.share_x(panels)
    for axes, (strategy, kind) in zip(panels, shown, strict=True):
        rows = table.filter(strategy=strategy, kind=kind)
        heights = rows["model"].replace_strict(models, range(len(models))).to_numpy()
        axes.hlines(heights, *rows.select(*SIDES), color="#cccccc", linewidth=4, zorder=1)
        for (name, (_, look)), nudge in zip(SIDES.items(), (0.14, -0.14), strict=True):
            bars = style.error_bars(rows, name)
            axes.errorbar(rows[name], heights + nudge, xerr=bars, ls="", elinewidth=0.7, **look)
        title = style.wrap(f"{strategy}, {questions(kind)}", width - 0.4)
        axes.set(title=title, xlabel="Accuracy and mean confidence")
    style.legend(figure, [], [style.key(label, **look) for label, look in SIDES.values()])
    return figure
