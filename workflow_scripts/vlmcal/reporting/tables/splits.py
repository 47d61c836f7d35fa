"""The items of each split."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, number, text

CAPTION = (
    "After duplicates were removed. Copies of one source photo count as one photo. An item has "
    "no label while it is sealed or waits for review. Wanted is the size of the data set's "
    "sample."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("dataset"),
        text("family"),
        text("source"),
        text("split"),
        number("photos", "Photos", "d"),
        N,
        number("wanted", "Wanted", "d"),
        number("labelled", "Labelled", "d"),
        number("yes", "Yes", "d"),
    ]
    return Table("Splits", CAPTION, frame, columns)
