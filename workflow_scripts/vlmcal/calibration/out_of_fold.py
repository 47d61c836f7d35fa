"""Calibrate every answer with a fit that never saw it."""

from collections.abc import Callable

import numpy as np

from vlmcal.calibration.fitting import Parameters
from vlmcal.calibration.pipeline import CalibrationPipeline
from vlmcal.stats.arrays import Floats, Integers, Mask
from vlmcal.stats.tally import Tally


def why_unfittable(correct: Floats, fold: Integers) -> str | None:
    if len(np.unique(fold)) < 2:
        return "too few answers to hold any out"
    if any(np.ptp(correct[fold != held_out]) == 0 for held_out in np.unique(fold)):
        return "a fold's training answers are all correct or all wrong (one class)"
    return None


def calibrate_out_of_fold(
    pipeline: CalibrationPipeline,
    confidence: Floats,
    correct: Floats,
    hallucination: Callable[[Mask], tuple[Floats, Floats]] | None,
    fold: Integers,
    rivals: Floats | None = None,
) -> tuple[Floats, list[Parameters | None]]:
    """The calibrated confidences, and each fold's parameters.

    `hallucination` gives the scores of the other rows and of the rows that it is told are held out.
    """
    calibrated = np.empty_like(confidence)
    parameters = []
    for held_out in np.unique(fold):
        test = fold == held_out
        seen, unseen = hallucination(test) if hallucination else (None, None)
        fitted, scored = (None, None) if rivals is None else (rivals[~test], rivals[test])
        pipeline.fit(confidence[~test], correct[~test], seen, rivals=fitted)
        calibrated[test] = pipeline.transform(confidence[test], unseen, rivals=scored)
        parameters.append(pipeline.parameters)
    return calibrated, parameters


def fold_tallies(correct: Floats, confidence: Floats, fold: Integers) -> list[Tally]:
    return [Tally.of(correct[fold == k], confidence[fold == k]) for k in np.unique(fold)]


def mean_over_folds(tallies: list[Tally], metric: str, bins: int) -> float:
    """The mean over the folds in which the metric is defined, or NaN if there is none."""
    values = np.array([tally.metric(metric, bins).mean() for tally in tallies])
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan
