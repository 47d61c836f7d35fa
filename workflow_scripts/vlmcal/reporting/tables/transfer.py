"""HAC fitted on one data set and tested on another."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, FLOOR_NOTE, QUALITY, Table, text

CAPTION = (
    "Mean and standard deviation over the tested data set's folds, for hac_platt_confidence. No "
    "fit saw the answers that it is tested on. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [text("dataset", "Tested on"), text("fitted_on"), *CELL[1:], *COUNTS, *QUALITY]
    return Table("Transfer of HAC", CAPTION, frame, columns)
