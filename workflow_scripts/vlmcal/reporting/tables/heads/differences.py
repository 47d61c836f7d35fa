"""Differences in AUROC between arms."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, estimate, text

CAPTION = (
    "AUROC of A less B on the same photos, with uncorrected 95% intervals. A baseline is not "
    "like for like: it saw no training photo, and its probability is a stated one."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("model"),
        text("task"),
        text("test_set"),
        text("arm_a", "A"),
        text("arm_b", "B"),
        N,
        estimate("difference", "Difference", "+.3f"),
    ]
    return Table("Arms compared", CAPTION, frame, columns)
