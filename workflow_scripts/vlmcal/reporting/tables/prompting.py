"""Strategies compared, by model size."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, QUALITY, Table, number, text

CAPTION = "Uncalibrated, and averaged over the models of each size tier. " + FLOOR_NOTE


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("dataset"),
        text("tier"),
        text("strategy"),
        text("kind"),
        *COUNTS,
        number("accuracy", "Accuracy"),
        *QUALITY,
    ]
    return Table(
        "Strategies by model size",
        CAPTION,
        frame.filter("is_mean").drop("model", "is_mean"),
        columns,
    )
