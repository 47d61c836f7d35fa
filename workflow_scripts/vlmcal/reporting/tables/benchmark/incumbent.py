"""Whether a challenger replaces the incumbent."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import TEST, N, Table, text

CAPTION = (
    "The challenger's pooled AURC after shared calibration, less the incumbent's. The incumbent "
    "stays unless a challenger is significantly lower, after Holm's correction over the "
    "challengers."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("incumbent"),
        text("challenger"),
        N,
        *TEST,
        text("chosen"),
    ]
    return Table("Incumbent against challengers", CAPTION, frame, columns)
