"""HAC with each hallucination score."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, FLOOR_NOTE, QUALITY, Table, text

CAPTION = "Mean and standard deviation over the folds, for hac_platt_confidence. " + FLOOR_NOTE


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [*CELL, text("score"), *COUNTS, *QUALITY]
    return Table("HAC with each score", CAPTION, frame, columns)
