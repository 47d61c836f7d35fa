"""The table of the analysis `hallucination_ablation`."""

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, FLOOR_NOTE, QUALITY, Table, text


def table(frame: pl.DataFrame) -> Table:
    caption = "Mean and standard deviation over the folds, for HAC on raw confidence. " + FLOOR_NOTE
    columns = [*CELL, text("score"), *COUNTS, *QUALITY]
    return Table("HAC with each score", caption, frame, columns)
