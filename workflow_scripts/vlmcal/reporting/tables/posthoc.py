"""Every calibrator on every metric."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, FLOOR_NOTE, QUALITY, Table, estimate, number, text

CAPTION = (
    "Mean and standard deviation over the folds, then the errors of all held-out answers taken "
    "together. A fold is small, so its floor is high. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        *CELL,
        text("method"),
        *COUNTS,
        *QUALITY,
        number("brier", "Brier"),
        estimate("all_folds_ece", "ECE, all folds"),
        estimate("all_folds_ace", "ACE, all folds"),
    ]
    return Table("Calibrators, on held-out answers", CAPTION, frame, columns)
