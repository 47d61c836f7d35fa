"""The table of the analysis `source_probe`."""

import polars as pl

from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The out-of-fold AUROC of a probe that tells one source of the decisive test set from the "
        "others. If it is high and the sources differ in their share of yeses, a head's score may "
        "partly reflect photographic style. The probe cannot separate the two."
    )
    columns = [
        text("model"),
        text("task"),
        text("source"),
        N,
        number("share_yes", "Yes", ".1%"),
        number("auroc", "AUROC"),
    ]
    return Table("Source probe", caption, frame, columns)
