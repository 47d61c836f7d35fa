"""How does each calibrator do when held out? Tables 2, 3 and 12 to 14 of the medical paper."""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, NO_CONFIDENCE, Cell, Row, saved_cells, to_frame
from vlmcal.analyses.fold_metrics import FOLD_METRICS, fold_metrics
from vlmcal.stats.calibration_error import ERRORS, calibration_errors
from vlmcal.study.catalogue import UNCALIBRATED

ALL_FOLDS = [f"all_folds_{name}" for name in ERRORS]


def compute(calibrated: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    """Means over folds, and the errors of all held-out answers taken together.

    AUROC is never taken together, because each fold's fit ranks on a scale of its own.
    """
    rows = [
        cell.header() | {"method": method} | _score(cell, method, settings)
        for cell in saved_cells(calibrated)
        for method in (UNCALIBRATED, *settings["methods"])
    ]
    frame = to_frame(rows, [*CELL, "method"], [*FOLD_METRICS, *ALL_FOLDS])
    datasets = frame["dataset"].unique(maintain_order=True)
    return frame.sort(pl.col("dataset").cast(pl.Enum(datasets)), maintain_order=True)


def _score(cell: Cell, method: str, settings: dict[str, Any]) -> Row:
    if not cell.scored.height:
        return {"note": NO_CONFIDENCE}
    note = None if method == UNCALIBRATED else cell.rows[f"{method}_note"][0]
    confidence = cell.confidence if method == UNCALIBRATED else cell.column(method)
    if np.isnan(confidence).any():
        return {"note": note}
    row = fold_metrics(cell.correct, confidence, cell.scored["fold"].to_numpy(), settings)
    together = calibration_errors(cell.correct, confidence, settings)
    row |= dict(zip(ALL_FOLDS, together.values(), strict=True))
    return row | {"note": "; ".join(filter(None, [note, row["note"]])) or None}
