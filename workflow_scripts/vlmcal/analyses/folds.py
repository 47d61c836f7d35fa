"""Cross-validate a calibrator on one cell, and score it fold by fold as the medical paper does."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from vlmcal.analyses.cells import NO_CONFIDENCE, Cell, Row, errors_of
from vlmcal.analyses.settings import (
    Errors,
    Folds,
)
from vlmcal.analyses.signals import signals
from vlmcal.calibration.calibrators.platt import HacPlattOnConfidence
from vlmcal.calibration.fitting import Parameters
from vlmcal.calibration.out_of_fold import calibrate_out_of_fold, why_unfittable
from vlmcal.calibration.pipeline import CalibrationPipeline, CalibrationWarning
from vlmcal.data.folds import assign_folds
from vlmcal.stats.arrays import Floats, Integers, Mask
from vlmcal.stats.calibration_error import ERRORS
from vlmcal.stats.tally import Tally

PAPER_HAC = HacPlattOnConfidence.name
FOLD_METRICS = [*ERRORS, "auroc", "aurc", "brier", "ece_sd", "ace_sd", "auroc_sd", "auroc_folds"]
ONE_CLASS_IN_EACH_FOLD = "no AUROC: each fold's answers are all correct or all wrong"


@dataclass(frozen=True)
class Fitted:
    calibrated: Floats
    parameters: list[Parameters | None]
    warnings: list[str]


def folds_of(cell: Cell, settings: Folds) -> Integers:
    """The fold of each scored row. By group, all models and strategies share the same folds."""
    count, seed = settings.folds, settings.seed
    if settings.group_by == "question":
        return assign_folds(None, count, seed, cell.correct)
    has_confidence = cell.rows["confidence"].is_not_null().to_numpy()
    return np.asarray(assign_folds(cell.rows["group"], count, seed)[has_confidence])


def obstacle(cell: Cell, fold: Integers) -> str | None:
    return why_unfittable(cell.correct, fold) if len(fold) else NO_CONFIDENCE


def cross_validate(
    cell: Cell,
    fold: Integers,
    pipeline: CalibrationPipeline,
    names: list[str],
    states: pl.DataFrame | None,
) -> Fitted:
    """`names` are HAC's scores. Warnings are returned, to be shown beside results."""

    def scores(test: Mask) -> tuple[Floats, Floats]:
        return signals(cell, ~test, cell, test, names, states)

    hallucination = scores if pipeline.requires_hallucination_scores else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CalibrationWarning)
        calibrated, parameters = calibrate_out_of_fold(
            pipeline, cell.confidence, cell.correct, hallucination, fold, cell.rivals
        )
    messages = {
        str(w.message).partition(": ")[2] for w in caught if w.category is CalibrationWarning
    }
    return Fitted(calibrated, parameters, sorted(messages))


def fold_metrics(correct: Floats, confidence: Floats, fold: Integers, settings: Errors) -> Row:
    """Means and standard deviations over the folds. AUROC skips any fold with one class."""
    folds = []
    for held_out in np.unique(fold):
        hits, scores = correct[fold == held_out], confidence[fold == held_out]
        tally = Tally.of(hits, scores)
        ranking = {"auroc": tally.auroc()[0], "aurc": tally.aurc()[0], "brier": tally.brier()[0]}
        folds.append(errors_of(hits, scores, settings) | ranking)
    values = {name: [f[name] for f in folds if not np.isnan(f[name])] for name in folds[0]}
    row: Row = {name: sum(found) / len(found) for name, found in values.items() if found}
    for name in ("ece", "ace", "auroc"):
        row[f"{name}_sd"] = float(np.std(values[name], ddof=1)) if len(values[name]) > 1 else None
    note = None if values["auroc"] else ONE_CLASS_IN_EACH_FOLD
    return row | {"auroc_folds": len(values["auroc"]), "note": note}
