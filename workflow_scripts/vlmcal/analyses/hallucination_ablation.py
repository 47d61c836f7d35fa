"""Which hallucination score serves HAC best? Figure 9 of the medical paper."""

from typing import Any

import polars as pl

from vlmcal.analyses.cells import CELL, cells, to_frame
from vlmcal.analyses.fold_metrics import FOLD_METRICS, fold_metrics
from vlmcal.analyses.folds import PAPER_HAC, cross_validate, folds_of, obstacle
from vlmcal.analyses.scope import main_strategies
from vlmcal.calibration.pipeline import CalibrationPipeline
from vlmcal.study.catalogue import UNCALIBRATED


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = []
    for cell in cells(main_strategies(scores)):
        fold = folds_of(cell, settings)
        reason = obstacle(cell, fold)
        for score in (UNCALIBRATED, *settings["hallucination"]):
            row = cell.header() | {"score": score, "note": reason}
            if reason is None:
                confidence = cell.confidence
                if score != UNCALIBRATED:
                    pipeline = CalibrationPipeline(PAPER_HAC)
                    confidence = cross_validate(
                        cell, fold, pipeline, [score], settings.get("states")
                    ).calibrated
                row |= fold_metrics(cell.correct, confidence, fold, settings)
            rows.append(row)
    return to_frame(rows, [*CELL, "score"], FOLD_METRICS)
