"""Accuracy at each level of confidence, before and after calibration."""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, Row, broadest, saved_cells, to_frame
from vlmcal.analyses.posthoc import Headline
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.groups import number_groups
from vlmcal.stats.significance import share_interval
from vlmcal.stats.tally import bin_index

BINS = 10
FEWEST_ITEMS = 10
NUMBERS = ["items", "confidence", "accuracy", "accuracy_low", "accuracy_high"]


def compute(calibrated: pl.DataFrame, settings: Headline) -> pl.DataFrame:
    rows = []
    for cell in broadest(saved_cells(calibrated)):
        for stage, column in (("before", "confidence"), ("after", settings.headline)):
            confidence = cell.column(column)
            if len(confidence) and not np.isnan(confidence).any():
                header = cell.header() | {"stage": stage}
                group = number_groups(cell.scored["group"])
                rows += [header | point for point in _bins(cell.correct, confidence, group)]
    return to_frame(rows, [*CELL, "stage"], NUMBERS).drop("note")


def _bins(correct: Floats, confidence: Floats, group: Integers) -> list[Row]:
    """Equal-width bins with their intervals. A sparse bin joins the nearest filled one."""
    index = bin_index(confidence, BINS)
    while True:
        filled, counts = np.unique(index, return_counts=True)
        if len(filled) == 1 or counts.min() >= FEWEST_ITEMS:
            break
        sparse = filled[counts.argmin()]
        others = filled[filled != sparse]
        index[index == sparse] = others[np.abs(others - sparse).argmin()]
    points = []
    for members in (index == k for k in np.unique(index)):
        ends = share_interval(correct[members], group[members])
        values = [members.sum(), confidence[members].mean(), correct[members].mean(), *ends]
        points.append(dict(zip(NUMBERS, map(float, values), strict=True)))
    return points
