"""Are the models overconfident? Tables 1 and 7 to 11 of the medical paper."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import (
    CELL,
    FEWEST_IMAGES,
    NO_CONFIDENCE,
    TOO_FEW_IMAGES,
    Cell,
    Row,
    cells,
    to_frame,
)
from vlmcal.stats.bootstrap import bootstrap, interval
from vlmcal.stats.calibration_error import ERRORS, calibration_errors
from vlmcal.stats.tally import Tally

RESAMPLED = ["scored_accuracy", "confidence", "gap"]
NUMBERS = [
    "accuracy",
    *(name + end for name in RESAMPLED for end in ("", "_low", "_high")),
    *[*ERRORS, "auroc", "aurc", "brier"],
]


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    """`accuracy` counts every answer; all else counts those that have a confidence."""
    rows, resampled_together = [], defaultdict(list)
    for cell in cells(scores):
        rows.append(cell.header() | _metrics(cell, settings))
        if cell.scored["image_id"].n_unique() >= FEWEST_IMAGES:
            resampled_together[cell.key["dataset"], cell.key["kind"]].append((cell, rows[-1]))
        elif cell.scored.height:
            rows[-1]["note"] = "; ".join(filter(None, [rows[-1]["note"], TOO_FEW_IMAGES]))
    for group in resampled_together.values():
        _add_intervals(group, settings)
    return to_frame(rows, CELL, NUMBERS)


def _metrics(cell: Cell, settings: dict[str, Any]) -> Row:
    row: Row = {"accuracy": cell.rows["correct"].mean()}
    if not cell.scored.height:
        return row | {"note": NO_CONFIDENCE}
    tally = Tally.of(cell.correct, cell.confidence)
    row |= calibration_errors(cell.correct, cell.confidence, settings)
    return row | {
        "scored_accuracy": cell.correct.mean(),
        "confidence": cell.confidence.mean(),
        "gap": cell.confidence.mean() - cell.correct.mean(),
        "auroc": tally.auroc()[0],
        "aurc": tally.aurc()[0],
        "brier": tally.brier()[0],
        "note": None if np.ptp(cell.correct) else "no AUROC: all correct or all wrong",
    }


def _add_intervals(group: list[tuple[Cell, Row]], settings: dict[str, Any]) -> None:
    """Cells over the same images share their resamples, which makes them one matrix product."""
    images = np.unique(group[0][0].rows["image_id"].to_numpy())
    sums = np.zeros((len(images), len(group), 3))
    for column, (cell, _) in enumerate(group):
        image = np.searchsorted(images, cell.scored["image_id"].to_numpy())
        for part, values in enumerate([None, cell.correct, cell.confidence]):
            sums[:, column, part] = np.bincount(image, values, minlength=len(images))
    totals = bootstrap(
        lambda weights: np.tensordot(weights, sums, 1),
        np.arange(len(images)),
        settings["resamples"],
        settings["seed"],
    )
    for column, (_, row) in enumerate(group):
        count, hits, confidence = totals[totals[:, column, 0] > 0, column].T
        for name, total in zip(RESAMPLED, (hits, confidence, confidence - hits), strict=True):
            row[f"{name}_low"], row[f"{name}_high"] = interval(total / count)
