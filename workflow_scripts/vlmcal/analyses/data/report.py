"""The tables of the analysis `data`."""

import polars as pl

from vlmcal.data.skipping import REASONS
from vlmcal.reporting.table import CELL, COUNTS, Row, Table, number, text
from vlmcal.reporting.terms import title

KINDS = {
    "closed": "yes/no",
    "open": "open",
    "choice": "multiple-choice",
    "unknown": "imported",
}


def size_in_words(size: Row) -> str:
    """One row of the statistic `datasets`, such as "3 images, 2 open and 4 imported questions"."""
    unit = "groups" if size["imageless"] else "images"
    *most, last = [f"{size[kind]} {words}" for kind, words in KINDS.items() if size[kind]] or ["no"]
    kinds = f"{', '.join(most)} and {last}" if most else last
    return f"{size[unit]} {unit}, {kinds} questions"


def datasets_table(frame: pl.DataFrame) -> Table:
    caption = (
        "A yes/no question has yes or no as its reference answer. An image that two data sets "
        "share counts once in the pooled row. A question that failed was skipped, because its "
        "image is unreadable."
    )
    explained = {
        "choice": "A multiple-choice question has options.",
        "unknown": "An imported question is of unknown kind if its table does not show the kind.",
    }
    others = [kind for kind in explained if frame[kind].sum()]
    caption = " ".join([caption, *(explained[kind] for kind in others)])
    units = ["images"]
    if frame["imageless"].sum():
        units.append("groups")
        caption += " Imported questions that join no data set have groups, but no images."
    skipped = [reason for reason in REASONS if reason in frame.columns]
    if skipped:
        caption += " Questions that do not have exactly one image were skipped too."
    columns = [
        text("dataset"),
        *(
            number(name, title(name, "kind").capitalize(), "d")
            for name in (*units, "open", "closed", *others)
        ),
        number("n", "Questions", "d"),
        number("failed", "Failed", "d"),
        *(number(reason, REASONS[reason].capitalize(), "d") for reason in skipped),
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
