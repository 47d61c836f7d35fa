"""What rewording changes."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, estimate, number, text

CAPTION = (
    "The share of raw decisions that flip when the question is reworded, and the change in AUROC "
    "with its uncorrected 95% interval."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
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
    return Table("Paraphrases", CAPTION, frame, columns)
