"""Generations, tokens and seconds for each question."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, Table, estimate, number

CAPTION = (
    "Output tokens leave out the end token. Seconds were measured when each request was first "
    "computed, without model loading; a batch's time and its image's encoding are shared equally "
    "among the requests that used them. n counts distinct questions."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        *CELL,
        *COUNTS,
        number("generations", "Generations", ".1f"),
        estimate("tokens_per_generation", "Tokens each", ".1f"),
        number("tokens", "Tokens in all", ".1f"),
        number("seconds", "Seconds", ".2f"),
    ]
    return Table("Cost of one question", CAPTION, frame, columns)
