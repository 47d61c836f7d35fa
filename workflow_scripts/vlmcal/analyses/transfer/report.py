"""The table of the analysis `transfer`."""

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, FLOOR_NOTE, QUALITY, Table, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Mean and standard deviation over the tested data set's folds, for HAC on raw confidence. "
        "No fit saw the answers that it is tested on. " + FLOOR_NOTE
    )
    columns = [text("dataset", "Tested on"), text("fitted_on"), *CELL[1:], *COUNTS, *QUALITY]
    return Table("Transfer of HAC", caption, frame, columns)
