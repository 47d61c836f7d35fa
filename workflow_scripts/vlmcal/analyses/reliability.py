"""Accuracy at each level of confidence, before and after calibration."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import betaincinv

from vlmcal.analyses.cells import CELL, Row, broadest, saved_cells, to_frame
from vlmcal.stats.arrays import Floats

ITEMS_PER_BIN, MOST_BINS = 15, 10
NUMBERS = ["items", "confidence", "accuracy", "accuracy_low", "accuracy_high"]


def compute(calibrated: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = []
    for cell in broadest(saved_cells(calibrated)):
        for stage, column in (("before", "confidence"), ("after", settings["headline"])):
            confidence = cell.column(column)
            if len(confidence) and not np.isnan(confidence).any():
                header = cell.header() | {"stage": stage}
                rows += [header | point for point in _bins(cell.correct, confidence)]
    return to_frame(rows, [*CELL, "stage"], NUMBERS).drop("note")


def _bins(correct: Floats, confidence: Floats) -> list[Row]:
    """Bins of about equal count that never split a tie, with Jeffreys intervals."""
    bins = min(MOST_BINS, max(2, len(correct) // ITEMS_PER_BIN))
    ordered = np.sort(confidence)
    middle_rank = (ordered.searchsorted(confidence) + ordered.searchsorted(confidence, "right")) / 2
    index = (middle_rank / len(correct) * bins).astype(int)
    points = []
    for members in (index == k for k in np.unique(index)):
        items, hits = members.sum(), correct[members].sum()
        low, high = betaincinv(hits + 0.5, items - hits + 0.5, [0.025, 0.975])
        accuracy = hits / items
        values = [
            items,
            confidence[members].mean(),
            accuracy,
            min(low, accuracy),
            max(high, accuracy),
        ]
        points.append(dict(zip(NUMBERS, map(float, values), strict=True)))
    return points
