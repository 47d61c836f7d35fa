"""Cross-validate a calibrator on one cell."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from vlmcal.analyses.cells import NO_CONFIDENCE, Cell
from vlmcal.analyses.signals import signals
from vlmcal.calibration.fitting import Parameters
from vlmcal.calibration.out_of_fold import Mask, calibrate_out_of_fold, why_unfittable
from vlmcal.calibration.pipeline import CalibrationPipeline, CalibrationWarning
from vlmcal.data.folds import assign_folds
from vlmcal.stats.arrays import Floats, Integers

PAPER_HAC = "hac_platt_confidence"  # Equation 1 of the medical paper


@dataclass(frozen=True)
class Fitted:
    calibrated: Floats
    parameters: list[Parameters | None]
    warnings: list[str]


def folds_of(cell: Cell, settings: dict[str, Any]) -> Integers:
    """The fold of each scored row. By group, all models and strategies share the same folds."""
    count, seed = settings["folds"]["folds"], settings["seed"]
    if settings["folds"]["group_by"] == "question":
        return assign_folds(None, count, seed, cell.correct)
    has_confidence = cell.rows["confidence"].is_not_null().to_numpy()
    return np.asarray(assign_folds(cell.rows["group"], count, seed)[has_confidence])


def obstacle(cell: Cell, fold: Integers) -> str | None:
    return why_unfittable(cell.correct, fold) if len(fold) else NO_CONFIDENCE


def cross_validate(
    cell: Cell, fold: Integers, pipeline: CalibrationPipeline, names: list[str], states: Any
) -> Fitted:
    """`names` are HAC's scores. Warnings are returned, to be shown beside results."""

    def scores(test: Mask) -> tuple[Floats, Floats]:
        return signals(cell, ~test, cell, test, names, states)

    hallucination = scores if pipeline.requires_hallucination_scores else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CalibrationWarning)
        calibrated, parameters = calibrate_out_of_fold(
            pipeline, cell.confidence, cell.correct, hallucination, fold
        )
    messages = {
        str(w.message).partition(": ")[2] for w in caught if w.category is CalibrationWarning
    }
    return Fitted(calibrated, parameters, sorted(messages))
