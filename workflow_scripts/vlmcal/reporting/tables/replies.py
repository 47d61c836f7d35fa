"""How readable the replies were."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, Table, number

CAPTION = (
    "Of single replies, before any vote: the shares that were parsed (a draw's answer, or any "
    "other reply's confidence), that held an answer, that had their confidence label supplied "
    "(forced), and that hit the token cap. Option mass is the median probability that a readout's "
    "next token is one of its options, and low mass the share of readouts in which that was "
    "under 1%. n counts distinct questions."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        *CELL,
        *COUNTS,
        number("replies", "Replies", ".0f"),
        number("answer_rate", "Answered", ".0%"),
        number("forced_rate", "Forced", ".0%"),
        number("capped_rate", "Hit the cap", ".1%"),
        number("option_mass", "Option mass"),
        number("low_mass_rate", "Low mass", ".0%"),
    ]
    return Table("Replies", CAPTION, frame.drop("^.*_examples$"), columns)
