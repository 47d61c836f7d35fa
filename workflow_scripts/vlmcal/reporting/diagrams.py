"""The diagrams of `vlmcal calibrate`."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from vlmcal.reporting import style
from vlmcal.stats.arrays import Floats
from vlmcal.stats.significance import jeffreys_interval
from vlmcal.stats.tally import Tally

COVERAGE = np.linspace(0.02, 1, 50)


def save_diagrams(
    metrics: dict[str, dict[str, Any]], correct: Floats, compared: dict[str, Floats], folder: Path
) -> None:
    bins = pl.DataFrame(
        [{"method": m} | row for m, own in metrics.items() for row in own["bin_data"]]
    )
    low, high = jeffreys_interval(
        (bins["accuracy"] * bins["size"]).to_numpy(), bins["size"].to_numpy()
    )
    bins = bins.with_columns(accuracy_low=low, accuracy_high=high)
    curves = pl.concat(
        pl.DataFrame(
            {
                "method": name,
                "coverage": COVERAGE,
                "accuracy": 1 - Tally.of(correct, own).risk(COVERAGE)[0],
            }
        )
        for name, own in compared.items()
    )
    with style.paper_style():
        style.save(_reliability(bins, metrics), bins, folder / "reliability")
        style.save(_coverage(curves), curves, folder / "accuracy_vs_coverage")


def _reliability(bins: pl.DataFrame, metrics: dict[str, dict[str, Any]]) -> Figure:
    figure, panels = style.wrapped(len(metrics), 2.4, 2.6)
    for axes, (name, own) in zip(panels, metrics.items(), strict=True):
        points = bins.filter(method=name)
        style.unit_square(axes)
        bars = style.error_bars(points, "accuracy")
        axes.errorbar(
            points["confidence"],
            points["accuracy"],
            bars,
            elinewidth=0.6,
            marker="o",
            color=style.COLOURS[0],
        )
        axes.set(title=f"{name}\nECE {own['ece']:.3f}", xlabel="Confidence")
    figure.supylabel("Accuracy, with 95% intervals", fontsize="medium")
    return figure


def _coverage(curves: pl.DataFrame) -> Figure:
    figure, ((axes,),) = style.grid(1, 1, 4, 2.6)
    lines = zip(
        curves.partition_by("method"), ("--", "-"), (style.GREY, style.COLOURS[0]), strict=True
    )
    for own, dashes, colour in lines:
        axes.plot(own["coverage"], own["accuracy"], dashes, color=colour, label=own["method"][0])
    axes.set(xlabel="Share answered, most confident first", ylabel="Accuracy")
    axes.legend()
    return figure
