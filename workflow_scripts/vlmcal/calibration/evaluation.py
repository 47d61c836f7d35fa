"""All calibration metrics of one set of answers in one call."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vlmcal.calibration import out_of_fold
from vlmcal.calibration.pipeline import CalibrationPipeline
from vlmcal.data.folds import assign_folds
from vlmcal.stats import arrays
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.tally import Tally

FOLDS = 5


def evaluate_calibration(
    correctness: ArrayLike,
    confidences: ArrayLike,
    num_bins: int = 15,
    calibration_method: str | None = None,
    *,
    hallucination_scores: ArrayLike | None = None,
    groups: Sequence[Hashable] | None = None,
    seed: int = 42,
) -> dict[str, Any]:
    """Calibration metrics, and the statistics of each non-empty bin.

    With `calibration_method`, the confidences are first calibrated out of five folds, which keep
    each of `groups` together. `auroc` and `aurc` are then means over the folds, because ranks are
    not comparable between one fold's fit and another's.
    """
    correct, confidence = arrays.outcomes(correctness, confidences)
    bins = arrays.positive_integer(num_bins, "num_bins")
    if calibration_method is None:
        return metrics_of(correct, confidence, np.zeros(len(correct), dtype=np.int64), bins)
    pipeline, scores = CalibrationPipeline(calibration_method, bins), None
    if hallucination_scores is not None:
        scores = arrays.columns(hallucination_scores, "hallucination_scores")
        arrays.same_length(correctness=correct, hallucination_scores=scores)
    fold = folds_for(correct, groups, seed)
    return metrics_of(correct, calibrated(pipeline, correct, confidence, scores, fold), fold, bins)


def folds_for(correct: Floats, groups: Sequence[Hashable] | None, seed: int) -> Integers:
    if groups is None:
        fold = assign_folds(None, FOLDS, seed, correct)
    else:
        arrays.same_length(correctness=correct, groups=groups)
        fold = assign_folds(groups, FOLDS, seed)
    if reason := out_of_fold.why_unfittable(correct, fold):
        raise ValueError(f"cannot calibrate out of fold: {reason}")
    return fold


def calibrated(
    pipeline: CalibrationPipeline,
    correct: Floats,
    confidence: Floats,
    scores: Floats | None,
    fold: Integers,
) -> Floats:
    divided = None if scores is None else lambda test: (scores[~test], scores[test])
    return out_of_fold.calibrate_out_of_fold(pipeline, confidence, correct, divided, fold)[0]


def metrics_of(correct: Floats, confidence: Floats, fold: Integers, bins: int) -> dict[str, Any]:
    tally = Tally.of(correct, confidence)
    folds = out_of_fold.fold_tallies(correct, confidence, fold)
    bin_data = _bin_data(tally, bins)
    return {
        "ece": float(tally.ece(bins)[0]),
        "mce": max(abs(row["gap"]) for row in bin_data),
        "overconfidence": sum(max(row["gap"], 0) * row["size"] for row in bin_data) / len(correct),
        "accuracy": float(correct.mean()),
        "mean_confidence": float(confidence.mean()),
        "num_samples": len(correct),
        "ace": float(tally.ace(bins)[0]),
        "brier": float(tally.brier()[0]),
        "auroc": out_of_fold.mean_over_folds(folds, "auroc", bins),
        "aurc": out_of_fold.mean_over_folds(folds, "aurc", bins),
        "bin_data": bin_data,
    }


def _bin_data(tally: Tally, bins: int) -> list[dict[str, float]]:
    count, hits, confidence = (part[0] for part in tally.binned(bins))
    return [
        {
            "lower": index / bins,
            "upper": (index + 1) / bins,
            "accuracy": float(hits[index] / count[index]),
            "confidence": float(confidence[index] / count[index]),
            "gap": float((confidence[index] - hits[index]) / count[index]),
            "size": int(count[index]),
        }
        for index in range(bins)
        if count[index]
    ]
