"""The table of the analysis `dev_vs_test`."""

import polars as pl

from vlmcal.reporting.table import N, Table, estimate, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = "AUROC of the raw readout on each split, with 95% intervals."
    columns = [
        text("model"),
        text("family"),
        N,
        estimate("dev", "Development"),
        estimate("test", "Test"),
        number("difference", "Change", "+.3f"),
    ]
    return Table("Development against test", caption, frame, columns)
