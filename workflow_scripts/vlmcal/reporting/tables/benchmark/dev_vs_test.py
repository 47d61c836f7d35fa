"""AUROC on both splits."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, estimate, number, text

CAPTION = "AUROC of the raw readout on each split, with 95% intervals."


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("model"),
        text("family"),
        N,
        estimate("dev", "Development"),
        estimate("test", "Test"),
        number("difference", "Change", "+.3f"),
    ]
    return Table("Development against test", CAPTION, frame, columns)
