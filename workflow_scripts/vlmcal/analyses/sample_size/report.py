"""The table of the analysis `sample_size`."""

import polars as pl

from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, QUALITY, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Mean and standard deviation over binomial simulations of the sampling confidence. "
        + FLOOR_NOTE
    )
    columns = [
        text("dataset"),
        text("model"),
        text("kind"),
        number("draws", "Draws", ".0f"),
        *COUNTS,
        *QUALITY,
    ]
    return Table("Fewer draws, simulated", caption, frame, columns)
