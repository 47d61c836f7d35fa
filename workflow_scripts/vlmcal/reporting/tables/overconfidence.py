"""Accuracy, confidence and calibration before any correction."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, FLOOR_NOTE, QUALITY, Table, estimate, number, text

CAPTION = (
    "Accuracy counts all n answers, and the later columns those whose confidence was parsed. The "
    "gap is their confidence minus their accuracy, with its 95% interval over resampled groups. "
    "Its verdict is after Holm's correction over the models. "
    "AUROC ranks correct against wrong answers by confidence. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        *CELL,
        *COUNTS,
        number("accuracy", "Accuracy"),
        number("scored_accuracy", "Acc., parsed"),
        number("confidence", "Confidence"),
        estimate("gap", "Gap", "+.3f"),
        text("verdict"),
        *QUALITY,
        number("aurc", "AURC"),
        number("brier", "Brier"),
    ]
    return Table("Accuracy and confidence", CAPTION, frame, columns)
