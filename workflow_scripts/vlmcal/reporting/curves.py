"""The reliability diagram and the coverage curve, which studies and `vlmcal calibrate` share."""

from collections.abc import Iterable
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from vlmcal.reporting import style

Look = dict[str, Any]


def draw_reliability(axes: Axes, curves: Iterable[tuple[pl.DataFrame, Look]]) -> None:
    """A curve has a row for each bin: its `confidence`, and its `accuracy` with an interval."""
    style.unit_square(axes)
    for points, look in curves:
        bars = style.error_bars(points, "accuracy")
        axes.errorbar(points["confidence"], points["accuracy"], bars, elinewidth=0.6, **look)
    axes.set_xlabel("Confidence")


def draw_coverage(axes: Axes, curve: pl.DataFrame, value: str, look: Look, *, band: bool) -> None:
    """One column against the share answered. The band is that column's interval."""
    axes.plot(curve["coverage"], curve[value], **look)
    if band:
        ends = curve[f"{value}_low"], curve[f"{value}_high"]
        axes.fill_between(curve["coverage"], *ends, color=look["color"], alpha=0.12, linewidth=0)
    axes.set(xlabel="Share answered", xlim=(0, 1.03))
