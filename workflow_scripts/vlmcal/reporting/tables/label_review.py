"""What the ratings and a person made of the labels."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, number, text

CAPTION = (
    "A model rated each item twice, blind. A label is confirmed if both ratings are for it. A "
    "person upholds or overturns the rest, or finds them unclear. Pending and unclear items "
    "enter no metric."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("dataset"),
        text("split"),
        N,
        *(number(name, f"Ratings {name}", "d") for name in ("for", "against", "divided")),
        *(
            number(name, name.capitalize(), "d")
            for name in ("confirmed", "upheld", "overturned", "unclear", "pending")
        ),
    ]
    return Table("Label review", CAPTION, frame, columns)
