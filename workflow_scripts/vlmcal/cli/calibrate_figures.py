"""The diagrams of `vlmcal calibrate`."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from vlmcal.reporting import style
from vlmcal.reporting.curves import draw_coverage, draw_reliability
from vlmcal.stats.arrays import Floats
from vlmcal.stats.groups import number_groups
from vlmcal.stats.significance import share_interval
from vlmcal.stats.tally import Tally, bin_index

COVERAGE = np.linspace(0.02, 1, 50)


def save_diagrams(
    metrics: dict[str, dict[str, Any]],
    correct: Floats,
    confidences: dict[str, Floats],
    groups: list[str] | None,
    bins: int,
    chosen: str,
    folder: Path,
) -> None:
    """`confidences` are those of each method in `metrics`, the raw ones first."""
    group = np.arange(len(correct)) if groups is None else number_groups(groups)
    rows = []
    for method, own in metrics.items():
        index = bin_index(confidences[method], bins)
        for row, filled in zip(own["bin_data"], np.unique(index), strict=True):
            low, high = share_interval(correct[index == filled], group[index == filled])
            rows.append({"method": method} | row | {"accuracy_low": low, "accuracy_high": high})
    points = pl.DataFrame(rows)
    curves = pl.concat(
        pl.DataFrame(
            {
                "method": name,
                "coverage": COVERAGE,
                "accuracy": 1 - Tally.of(correct, confidences[name]).risk(COVERAGE)[0],
            }
        )
        for name in (next(iter(confidences)), chosen)
    )
    with style.paper_style():
        style.save(_reliability(points, metrics), points, folder / "reliability")
        style.save(_coverage(curves), curves, folder / "accuracy_vs_coverage")


def _reliability(bins: pl.DataFrame, metrics: dict[str, dict[str, Any]]) -> Figure:
    figure, panels = style.wrapped(len(metrics), 2.4, 2.6)
    for axes, (name, own) in zip(panels, metrics.items(), strict=True):
        draw_reliability(
            axes, [(bins.filter(method=name), {"marker": "o", "color": style.COLOURS[0]})]
        )
        axes.set(title=f"{name}\nECE {own['ece']:.3f}")
    figure.supylabel("Accuracy, with 95% intervals", fontsize="medium")
    return figure


def _coverage(curves: pl.DataFrame) -> Figure:
    figure, ((axes,),) = style.grid(1, 1, 4, 2.6)
    lines = zip(
        curves.partition_by("method"), ("--", "-"), (style.GREY, style.COLOURS[0]), strict=True
    )
    for own, dashes, colour in lines:
        look = {"linestyle": dashes, "color": colour, "label": own["method"][0]}
        draw_coverage(axes, own, "accuracy", look, band=False)
    axes.set_ylabel("Accuracy")
    axes.legend()
    return figure
