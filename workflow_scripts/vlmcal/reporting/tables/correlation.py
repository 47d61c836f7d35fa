"""Each signal's correlation with correctness."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, Table, number

CAPTION = (
    "Pearson's r over the parsed answers. A useful confidence is positive, and a useful "
    "hallucination score negative."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    signals = frame.columns[frame.columns.index("confidence") : frame.columns.index("note")]
    columns = [*CELL, *COUNTS, *(number(name, name, "+.2f") for name in signals)]
    return Table("Correlation with correctness", CAPTION, frame, columns)
