"""The test photos that were removed."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import Table, number, text

CAPTION = (
    "Each repeats a training or development photo. The distance is between 256-bit perceptual "
    "hashes."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("dataset"),
        text("image"),
        text("match_dataset", "Found in"),
        text("match", "As"),
        text("cause"),
        number("distance", "Distance", "d"),
    ]
    return Table("Test photos removed as duplicates", CAPTION, frame, columns)
