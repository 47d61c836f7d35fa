"""The test of whether HAC raises AUROC."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, TEST, Table, number, text

CAPTION = (
    "The mean within-fold AUROC of hac_platt_confidence, against the uncalibrated confidence. "
    "Intervals are 95%, from a paired bootstrap over groups, and Holm's correction covers all "
    "rows."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        *CELL,
        text("score"),
        *COUNTS,
        number("b", "Uncalibrated"),
        number("a", "HAC"),
        *TEST,
    ]
    return Table("Whether HAC raises AUROC", CAPTION, frame, columns)
