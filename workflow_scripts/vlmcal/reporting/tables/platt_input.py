"""Platt scaling on the confidence against Platt scaling on its logit."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, QUALITY, Table, number, text

CAPTION = (
    "Methods that end in _confidence see the confidence itself, and the others its logit. Means "
    "over folds and then over cells: each model, data set and kind. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [text("strategy"), text("method"), number("cells", "Cells", "d"), *COUNTS, *QUALITY]
    return Table("Logit against raw confidence", CAPTION, frame, columns)
