"""Which hallucination score serves HAC best? Figure 9 of the medical paper."""

import polars as pl

from vlmcal.analyses.cells import CELL, cells, to_frame
from vlmcal.analyses.folds import (
    FOLD_METRICS,
    PAPER_HAC,
    cross_validate,
    fold_metrics,
    folds_of,
    obstacle,
)
from vlmcal.analyses.scope import main_strategies
from vlmcal.analyses.settings import HacErrors
from vlmcal.analyses.signals import lacking
from vlmcal.calibration.pipeline import CalibrationPipeline
from vlmcal.names import UNCALIBRATED


def compute(scores: pl.DataFrame, states: pl.DataFrame | None, settings: HacErrors) -> pl.DataFrame:
    rows = []
    for cell in cells(main_strategies(scores, settings)):
        fold = folds_of(cell, settings)
        for score in (UNCALIBRATED, *settings.hallucination):
            reason = obstacle(cell, fold)
            if score != UNCALIBRATED:
                reason = reason or lacking(cell, [score], states)
            row = cell.header() | {"score": score, "note": reason}
            if reason is None:
                confidence = cell.confidence
                if score != UNCALIBRATED:
                    pipeline = CalibrationPipeline(PAPER_HAC)
                    confidence = cross_validate(cell, fold, pipeline, [score], states).calibrated
                row |= fold_metrics(cell.correct, confidence, fold, settings)
            rows.append(row)
    return to_frame(rows, [*CELL, "score"], FOLD_METRICS)
