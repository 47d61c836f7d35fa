"""Whether sources can be told apart."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, number, text

CAPTION = (
    "The out-of-fold AUROC of a probe that tells one source of the decisive test set from the "
    "others. If it is high and the sources differ in their share of yeses, a head's score may "
    "partly reflect photographic style. The probe cannot separate the two."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("model"),
        text("task"),
        text("source"),
        N,
        number("share_yes", "Yes", ".1%"),
        number("auroc", "AUROC"),
    ]
    return Table("Source probe", CAPTION, frame, columns)
