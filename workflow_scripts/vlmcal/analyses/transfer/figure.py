"""Transfer matrices for one metric: Figures 10 to 12 of the medical paper."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.scope import by_kind
from vlmcal.analyses.settings import (
    Metric,
)
from vlmcal.reporting import style
from vlmcal.reporting.finding import questions


def describe(settings: Metric) -> tuple[str, str]:
    floor = "" if settings.metric == "auroc" else " The noise floor is in brackets."
    return f"{settings.metric.upper()} of HAC across data sets", (
        "HAC fitted on the row's data set and tested on the column's: the mean over folds, then "
        "over the models that have every fit in that column. n is the fewest answers that one of "
        f"them has. Each column's best is bold.{floor}"
    )


def select(frame: pl.DataFrame, settings: Metric) -> pl.DataFrame:
    """Rows of one column are averaged over the same models, or they could not be compared."""
    metric, column = settings.metric, ["strategy", "kind", "dataset"]
    defined = pl.col(metric).is_not_null()
    rows = by_kind(frame).filter(defined.any().over(*column, "fitted_on"))
    fits = pl.col("fitted_on").n_unique().over(column)
    rows = rows.filter(defined.sum().over(*column, "model") == fits)
    return rows.group_by(*column, "fitted_on", maintain_order=True).agg(
        pl.col("n").min(), pl.col("parse_rate", f"^{metric}(_floor)?$").mean(), models=pl.len()
    )


def draw(table: pl.DataFrame, settings: Metric) -> Figure:
    metric = settings.metric
    strategies, kinds = style.distinct(table, "strategy"), sorted(style.distinct(table, "kind"))
    sources, targets = style.distinct(table, "fitted_on"), style.distinct(table, "dataset")
    size = (0.95 * len(targets) + 1.3, 0.42 * len(sources) + 1.05)
    figure, axes = style.grid(len(strategies), len(kinds), *size, sharey=True)
    low, high = float(np.min(table[metric].to_numpy())), float(np.max(table[metric].to_numpy()))
    for (row, column), panel in np.ndenumerate(axes):
        values = np.full((len(sources), len(targets)), np.nan)
        cells = table.filter(strategy=strategies[row], kind=kinds[column])
        best = (pl.col(metric).max() if metric == "auroc" else pl.col(metric).min()).over("dataset")
        for cell in cells.with_columns(best=pl.col(metric) == best).iter_rows(named=True):
            y, x = sources.index(cell["fitted_on"]), targets.index(cell["dataset"])
            values[y, x] = cell[metric]
            floor = "" if metric == "auroc" else f"\n[{cell[f'{metric}_floor']:.3f}]"
            ink = "white" if cell[metric] - low > 0.6 * (high - low) else "black"
            weight = "bold" if cell["best"] else "normal"
            panel.text(
                x,
                y,
                f"{cell[metric]:.3f}{floor}",
                ha="center",
                va="center",
                color=ink,
                weight=weight,
            )
        for y, x in np.argwhere(np.isnan(values)):
            panel.text(x, y, "too little\ndata", ha="center", va="center", color=style.GREY)
        shading = panel.imshow(values, cmap="Purples", vmin=low, vmax=high, aspect="auto")
        sizes = dict(cells.select("dataset", "n").iter_rows())
        labels = [f"{name}\nn = {sizes[name]}" if name in sizes else name for name in targets]
        panel.set_xticks(range(len(targets)), labels)
        panel.set_yticks(range(len(sources)), sources)
        title = f"{strategies[row]}, {questions(kinds[column])}"
        panel.set(title=style.wrap(title, size[0] - 1.1), xlabel="Tested on")
    figure.supylabel("Fitted on", fontsize="medium")
    figure.colorbar(shading, ax=axes, label=metric.upper(), shrink=0.7)
    return figure
