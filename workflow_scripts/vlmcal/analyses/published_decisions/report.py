"""The table of the analysis `published_decisions`."""

import polars as pl

from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The published columns are copied from Calibrated Yes/No Visual Decisions with Small Open "
        "Vision-Language Models, and were not measured here. Its items and prompts are not public, "
        "so ours differ. Its times are from a Jetson AGX Orin. Of entries that vary a model's "
        "seed or prompts, one stands for it."
    )
    columns = [
        number("table", "Their table", "d"),
        text("model"),
        text("versus"),
        text("task"),
        text("arm"),
        text("metric"),
        N,
        number("published_n", "Their n", "d"),
        number("ours", "This run"),
        number("published", "Published"),
        number("difference", "Difference", "+.3f"),
        text("verdict"),
        text("published_verdict", "Their verdict"),
    ]
    return Table("This run beside the paper", caption, frame, columns)
