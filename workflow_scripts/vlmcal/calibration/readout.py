"""Platt scaling of a yes/no logit, and the threshold above which to answer."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit as logit_of

from vlmcal.calibration.calibrators.platt import CLIP, PlattOnConfidence
from vlmcal.calibration.fitting import Options, Signals
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Floats


class TooFewLabelsError(InputError):
    pass


class Platt(NamedTuple):
    slope: float
    intercept: float
    warning: str | None = None

    def __call__(self, logit: Floats) -> Floats:
        return self.slope * logit + self.intercept

    def stored(self) -> dict[str, float | str | None]:
        """The form in which heads and deciders hold it, which must never change."""
        return {"slope": self.slope, "intercept": self.intercept, "warning": self.warning}


def fit_platt(logit: Floats, label: Floats, *, smoothed: bool = False) -> Platt:
    """On the logit itself. Clipping it would tie the items on which a model saturates.

    `smoothed` takes Platt's own targets, (n + 1) / (n + 2) for n of a kind, so that a few labels
    which happen to be separable do not make the fit certain.
    """
    if len(np.unique(label)) < 2:
        raise TooFewLabelsError("a calibrator needs both yes and no labels")
    signals = Signals(logit, np.zeros((len(logit), 0)))
    targets = label
    if smoothed:
        targets = np.where(label == 1, 1 - 1 / (label.sum() + 2), 1 / ((1 - label).sum() + 2))
    fit = PlattOnConfidence().fit_parameters(signals, targets, Options(bins=0, penalty=0))
    yes, no, warnings = logit[label == 1], logit[label == 0], fit.warnings
    if not smoothed and np.ptp(logit) > 0 and (yes.min() >= no.max() or no.min() >= yes.max()):
        warnings = [*warnings, "the logit separates the labels, so the fit is far too confident"]
    return Platt(
        fit.parameters["confidence"], fit.parameters["intercept"], "; ".join(warnings) or None
    )


def clipped(logit: Floats) -> Floats:
    """The logit of a probability that was first clipped, as the paper had pre-registered."""
    return np.asarray(np.clip(logit, logit_of(CLIP), -logit_of(CLIP)))


def lowest_threshold(correct: Floats, confidence: Floats, target: float) -> float | None:
    """The lowest confidence from which these answers reach the target accuracy. No guarantee."""
    levels, level = np.unique(-confidence, return_inverse=True)
    accuracy = np.bincount(level, correct).cumsum() / np.bincount(level).cumsum()
    reached = np.flatnonzero(accuracy >= target - 1e-12)
    return float(-levels[reached[-1]]) if len(reached) else None
