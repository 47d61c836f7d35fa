"""The tables of the analysis `data`."""

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, Table, number, text


def datasets_table(frame: pl.DataFrame) -> Table:
    caption = (
        "A question is closed if its reference answer is yes or no. An image that two data sets "
        "share counts once in the pooled row. A question that failed was skipped, because its "
        "image is unreadable."
    )
    columns = [
        text("dataset"),
        *(number(name, name.capitalize(), "d") for name in ("images", "open", "closed")),
        number("n", "Questions", "d"),
        number("failed", "Failed", "d"),
    ]
    return Table("Data sets", caption, frame, columns)


def replies_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Of single replies, before any vote: the shares that were parsed (a draw's answer, or any "
        "other reply's confidence), that held an answer, that had their confidence label supplied "
        "(forced), and that hit the token cap. Option mass is the median probability that a "
        "readout's next token is one of its options, and low mass the share of readouts in which "
        "that was under 1%. n counts distinct questions."
    )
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
    return Table("Replies", caption, frame.drop("^.*_examples$"), columns)
