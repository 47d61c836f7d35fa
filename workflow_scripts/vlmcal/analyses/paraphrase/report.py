"""The table of the analysis `paraphrase`."""

import polars as pl

from vlmcal.reporting.table import N, Table, estimate, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The share of raw decisions that flip when the question is reworded, and the change in "
        "AUROC with its uncorrected 95% interval."
    )
    columns = [
        text("split"),
        text("model"),
        text("family"),
        N,
        number("flips", "Flips", ".1%"),
        number("original_auroc", "Original"),
        number("paraphrase_auroc", "Paraphrase"),
        estimate("difference", "Change", "+.3f"),
    ]
    return Table("Paraphrases", caption, frame, columns)
