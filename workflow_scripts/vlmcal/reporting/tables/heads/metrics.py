"""Every metric of every arm, on the decisive or the secondary test sets."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import DECISION_QUALITY, FLOOR_NOTE, N, Table, number, selective, text
from vlmcal.study.catalogue import DECISIVE

CAPTION = (
    "R0 is the raw readout and R1 its Platt scaling. H-task is a head on the task's own "
    "question, and H-shared on the shared one. A baseline is another model's stated probability. "
    "Intervals are 95%. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    title = "Decisive test sets" if settings["decisive"] else "Secondary test sets"
    rows = frame.filter((pl.col("test_set") == DECISIVE) == settings["decisive"])
    columns = [
        text("model"),
        text("task"),
        text("test_set"),
        text("arm"),
        N,
        *DECISION_QUALITY,
        *selective(settings["thresholds"]),
        number("accuracy_on_yes", "Right on yes", ".1%"),
        number("accuracy_on_no", "Right on no", ".1%"),
    ]
    return Table(title, CAPTION, rows, columns)
