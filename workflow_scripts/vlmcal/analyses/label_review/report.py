"""The table and cautions of the analysis `label_review`."""

import polars as pl

from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "A model rated each item twice, blind. A label is confirmed if both ratings are for it. A "
        "person upholds or overturns the rest, or finds them unclear. Pending and unclear items "
        "enter no metric."
    )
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
    return Table("Label review", caption, frame, columns)


def cautions(frame: pl.DataFrame) -> list[str]:
    waiting = frame["pending"].sum()
    return (
        [f"{waiting} labels wait for a person in review/, and enter no metric yet."]
        if waiting
        else []
    )
