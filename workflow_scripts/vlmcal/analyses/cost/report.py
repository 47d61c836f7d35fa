"""The table of the analysis `cost`."""

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, Table, estimate, number


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Output tokens leave out the end token. Seconds were measured when each request was first "
        "computed, without model loading; a batch's time and its image's encoding are shared "
        "equally among the requests that used them. Entries of one checkpoint each show the whole "
        "cost of a request that they share, and divide an image's encoding among them, so their "
        "rows add up to more than the run took, and each may be below what the entry would take "
        "alone. n counts distinct questions."
    )
    columns = [
        *CELL,
        *COUNTS,
        number("generations", "Generations", ".1f"),
        estimate("tokens_per_generation", "Tokens each", ".1f"),
        number("tokens", "Tokens in all", ".1f"),
        number("seconds", "Seconds", ".2f"),
    ]
    return Table("Cost of one question", caption, frame, columns)
