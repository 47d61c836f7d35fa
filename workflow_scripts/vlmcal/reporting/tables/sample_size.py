"""Calibration with fewer draws."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, QUALITY, Table, number, text

CAPTION = (
    "Mean and standard deviation over binomial simulations of the sampling confidence. "
    + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("dataset"),
        text("model"),
        text("kind"),
        number("draws", "Draws", ".0f"),
        *COUNTS,
        *QUALITY,
    ]
    return Table("Fewer draws, simulated", CAPTION, frame, columns)
