"""The size and coverage of each model's conformal sets."""

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from vlmcal.analyses.analysis import FigureSettings
from vlmcal.reporting import dots, style

METHODS = {"LAC": -0.17, "APS": 0.17}  # how far each lies from the middle of its model's row
LABELS = {"set_size": "Options in a set", "coverage": "Coverage"}


def describe(settings: FigureSettings) -> tuple[str, str]:
    return "Conformal sets", (
        "The mean size of the sets, and how often they hold the right option. At the same "
        "coverage, smaller is better. Models are in order of their LAC size. Bars are 95% "
        "intervals over resampled groups, with the cuts fixed."
    )


def select(frame: pl.DataFrame, settings: FigureSettings) -> pl.DataFrame:
    labels = ["dataset", "strategy", "model", "method", "n", "options", "target"]
    return frame.drop_nulls("coverage").select(*labels, "^(set_size|coverage).*$")


def draw(table: pl.DataFrame, settings: FigureSettings) -> Figure:
    parts = table.partition_by("dataset", "strategy")
    names = {
        model: style.wrap(model, dots.LABEL_INCHES) for model in style.distinct(table, "model")
    }
    row_inches = 0.1 + style.LINE_INCHES * style.most_lines(list(names.values()))
    heights = [row_inches * max(2, part["model"].n_unique()) for part in parts]
    height = sum(heights) / len(parts) + 0.6
    figure, axes = style.grid(len(parts), 2, 3.8, height, sharey="row", height_ratios=heights)
    for part, (sizes, coverages) in zip(parts, axes, strict=True):
        models = part.filter(method="LAC").sort("set_size", "model")["model"].to_list()
        for panel, (metric, label) in zip((sizes, coverages), LABELS.items(), strict=True):
            for row in part.iter_slices(1):
                model, method = row["model"][0], row["method"][0]
                panel.errorbar(
                    row[metric],
                    [models.index(model) + METHODS[method]],
                    xerr=style.error_bars(row, metric),
                    elinewidth=0.7,
                    markerfacecolor="white" if method == "APS" else None,
                    **style.look(model, settings.models),
                )
            dots.list_categories(panel, [names[model] for model in models])
            panel.set_xlabel(label)
        sizes.set_title(style.wrap(f"{part['dataset'][0]}, {part['strategy'][0]}", 2.4))
        most = part.select(pl.max_horizontal("options", "set_size_high").max()).item()
        sizes.set_xlim(0.9, most + 0.1)
        sizes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        coverages.axvline(part["target"][0], color=style.GREY, linestyle="--", linewidth=0.8)
        coverages.xaxis.set_major_formatter(PercentFormatter(1))
    keys = [style.key("LAC", marker="o"), style.key("APS", marker="o", mfc="white")]
    style.legend(figure, [], [*keys, style.key("target", linestyle="--", linewidth=0.8)])
    return figure
