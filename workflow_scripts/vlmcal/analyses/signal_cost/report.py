"""The table of the analysis `signal_cost`."""

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, TEST, Table, estimate, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The gain in mean within-fold AUROC from giving each score to HAC on raw confidence, and "
        "the model's seconds for one question. Requests that shared a batch share its time. "
        "Intervals are 95%, from a bootstrap over groups, and Holm's correction covers all rows."
    )
    columns = [*CELL, text("score"), *COUNTS, estimate("seconds", "Seconds", ".3g")]
    columns += [number("b", "Uncalibrated"), number("a", "HAC"), *TEST]
    return Table("Gain against cost", caption, frame, columns)
