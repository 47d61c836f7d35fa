"""What HAC learned."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, Table, estimate, number, text

CAPTION = (
    "Of sigmoid(a * confidence + b * hallucination + d): mean and standard deviation over the "
    "folds. The last column is the share of folds with a above 0 and b below 0. The bounded fit "
    "cannot take the opposite signs, so only the unbounded one tests them."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        *CELL,
        text("fit"),
        *COUNTS,
        *(estimate(name, name, "+.2f") for name in "abd"),
        number("expected_signs", "Expected signs", ".0%"),
    ]
    return Table("Learned HAC parameters", CAPTION, frame, columns)
