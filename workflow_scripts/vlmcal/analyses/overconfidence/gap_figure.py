"""Mean confidence against accuracy: Figure 1 of the medical paper."""

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.scope import by_kind, pooled
from vlmcal.reporting import style


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Confidence against accuracy", (
        "A model in the shaded half is overconfident. Bars are 95% intervals over resampled "
        "groups. Only answers that have a confidence count."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    labels = ["model", "dataset", "strategy", "kind", "n", "parse_rate"]
    rows = by_kind(pooled(frame)).drop_nulls("confidence")
    return rows.select(*labels, "^(confidence|scored_accuracy).*$")


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    strategies, models = style.distinct(table, "strategy"), settings.models
    figure, panels = style.wrapped(len(strategies), 2.5, 2.5)
    for axes, strategy in zip(panels, strategies, strict=True):
        style.unit_square(axes)
        for (model, kind), row in table.filter(strategy=strategy).group_by(
            "model", "kind", maintain_order=True
        ):
            axes.errorbar(
                row["confidence"],
                row["scored_accuracy"],
                style.error_bars(row, "scored_accuracy"),
                style.error_bars(row, "confidence"),
                elinewidth=0.7,
                markersize=6,
                markerfacecolor="white" if kind == "open" else None,
                **style.look(model, models),
            )
        axes.set(title=strategy, xlabel="Mean confidence")
    figure.supylabel("Accuracy", fontsize="medium")
    fills = dict.fromkeys(["closed", "choice", "unknown"], style.GREY) | {"open": "white"}
    kinds = sorted(style.distinct(table, "kind"))
    style.legend(
        figure, models, [style.key(f"{k} questions", marker="o", mfc=fills[k]) for k in kinds]
    )
    return figure
