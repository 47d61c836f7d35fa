"""The table of the analysis `published`."""

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, FLOOR_NOTE, Table, estimate, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The published column is copied from the numbered tables of Overconfidence and Calibration "
        "in Medical VQA, and was not measured here. Prompts differ, because the paper's text does "
        "not give its own. ACE cuts through ties on both sides. Of entries that vary a model's "
        "seed or prompts, one stands for it. " + FLOOR_NOTE
    )
    columns = [
        number("table", "Their table", "d"),
        *CELL,
        text("method"),
        text("metric"),
        *COUNTS,
        number("published_n", "Their n", "d"),
        estimate("ours", "This run"),
        estimate("published", "Published"),
        number("difference", "Difference", "+.3f"),
    ]
    return Table("This run beside the paper", caption, frame, columns)
