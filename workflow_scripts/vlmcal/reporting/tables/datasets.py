"""The size of each data set."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import Table, number, text

CAPTION = (
    "A question is closed if its reference answer is yes or no. An image that two data sets share"
    " counts once in the pooled row. A question that failed was skipped, "
    "because its image is unreadable."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("dataset"),
        *(number(name, name.capitalize(), "d") for name in ("images", "open", "closed")),
        number("n", "Questions", "d"),
        number("failed", "Failed", "d"),
    ]
    return Table("Data sets", CAPTION, frame, columns)
