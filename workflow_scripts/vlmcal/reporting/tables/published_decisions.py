"""Our numbers beside the yes/no paper's."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, number, text

CAPTION = (
    "The published columns are copied from Calibrated Yes/No Visual Decisions with Small Open "
    "Vision-Language Models, and were not measured here. Its items and prompts are not public, "
    "so ours differ. Its times are from a Jetson AGX Orin."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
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
    return Table("This run beside the paper", CAPTION, frame, columns)
