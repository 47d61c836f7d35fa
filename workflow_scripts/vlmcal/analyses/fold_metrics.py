"""Score held-out confidences fold by fold, as the medical paper does."""

from typing import Any

import numpy as np

from vlmcal.analyses.cells import Row
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.calibration_error import ERRORS, calibration_errors
from vlmcal.stats.tally import Tally

FOLD_METRICS = [*ERRORS, "auroc", "aurc", "brier", "ece_sd", "ace_sd", "auroc_sd", "auroc_folds"]
ONE_CLASS_IN_EACH_FOLD = "no AUROC: each fold's answers are all correct or all wrong"


def fold_metrics(
    correct: Floats, confidence: Floats, fold: Integers, settings: dict[str, Any]
) -> Row:
    """Means and standard deviations over the folds. AUROC skips any fold with one class."""
    folds = []
    for held_out in np.unique(fold):
        hits, scores = correct[fold == held_out], confidence[fold == held_out]
        tally = Tally.of(hits, scores)
        ranking = {"auroc": tally.auroc()[0], "aurc": tally.aurc()[0], "brier": tally.brier()[0]}
        folds.append(calibration_errors(hits, scores, settings) | ranking)
    values = {name: [f[name] for f in folds if not np.isnan(f[name])] for name in folds[0]}
    row: Row = {name: sum(found) / len(found) for name, found in values.items() if found}
    for name in ("ece", "ace", "auroc"):
        row[f"{name}_sd"] = float(np.std(values[name], ddof=1)) if len(values[name]) > 1 else None
    note = None if values["auroc"] else ONE_CLASS_IN_EACH_FOLD
    return row | {"auroc_folds": len(values["auroc"]), "note": note}
