"""How good the decider is so far, and whether labels still help, by the random photos alone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from vlmcal.calibration.head import Head
from vlmcal.stats.arrays import Floats, Integers, Mask
from vlmcal.stats.bootstrap import Resampler, interval
from vlmcal.stats.decisions import Decisions
from vlmcal.stats.significance import jeffreys_interval

FEWEST_OF_EACH = 5  # random yeses and noes, for an AUROC
FEWEST_IN_ALL = 15  # random photos, for the accuracy over classes
SMALL_GAIN = 0.03  # from a doubling of the labels
RESAMPLES = 400
HELPS, LEVELLED, UNKNOWN = "helps", "levelled", "unknown"
# Fits a head to the given rows' labels, and gives each of those rows a logit out of fold.
Fitter = Callable[[Floats, Floats, Sequence[str], int], tuple[Head, Floats]]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Standing(NamedTuple):
    quality: Estimate  # AUROC, or with classes accuracy
    baseline: float  # what knowing nothing of the photo scores
    photos: int  # that it was measured on
    gain: Estimate | None  # of all the labels over their first half

    @property
    def trend(self) -> str:
        """A plateau needs evidence too: an interval that rules out any gain worth having."""
        if self.gain and self.gain.high < SMALL_GAIN:
            return LEVELLED
        return HELPS if self.gain and self.gain.low > 0 else UNKNOWN


def assess(
    fit: Fitter,
    features: Floats,
    answer: Integers,
    groups: Sequence[str],
    is_random: Mask,
    classes: int,
) -> Standing | None:
    """The rows are in the order of labelling. None means that it is too early to say.

    `answer` is an index into yes and no if `classes` is 0. The last argument of `fit` is the index
    of the answer that its labels mark.
    """
    names, random = np.array(groups), np.flatnonzero(is_random)
    tested = random[np.unique(names[random], return_index=True)[1]]  # near-duplicates count once
    truth, counts = answer[tested], np.bincount(answer[tested], minlength=classes or 2)
    evidence = len(tested) if classes else int(counts.min())
    if evidence < (FEWEST_IN_ALL if classes else FEWEST_OF_EACH) or counts.max() == len(tested):
        return None

    def logits(rows: Mask) -> Floats:
        """For each tested photo and each answer, from these rows without the photo's group."""
        found = np.full((len(answer), classes or 1), -np.inf)
        for index in np.intersect1d(answer[rows], np.arange(classes or 1)):
            label = (answer[rows] == index).astype(np.float64)
            head, found[rows, index] = fit(features[rows], label, names[rows].tolist(), int(index))
            found[~rows, index] = head.logit(features[~rows])
        return found[tested]

    resampler = Resampler(tested, RESAMPLES, 0, np.zeros_like(truth) if classes else truth)

    def metric(rows: Mask) -> Callable[[Floats], Floats]:
        if classes:
            right = np.bincount(resampler.group, logits(rows).argmax(axis=1) == truth)
            return lambda weights: weights @ right / len(tested)
        decisions = Decisions((truth == 0).astype(np.float64), logits(rows)[:, 0], resampler.group)
        return lambda weights: decisions.metric("auroc", weights)

    now = metric(np.ones(len(answer), dtype=bool))
    value, gain = float(now(resampler.once)[0]), None
    first_half = np.isin(names, names[: len(names) // 2])
    if len(np.unique(answer[first_half])) > 1 and first_half.mean() <= 2 / 3:
        before = metric(first_half)
        seen = value - float(before(resampler.once)[0])
        draws = resampler.draw(lambda weights: now(weights) - before(weights))
        low, high = interval(resampler.widened(draws, evidence))
        # A bootstrap cannot see the photos that were not drawn, of which 3 / n may differ.
        gain = Estimate(seen, float(low), max(float(high), seen + 3 / evidence))
    if classes:
        ends, baseline = jeffreys_interval(value, len(tested)), float(counts.max() / len(tested))
    else:
        ends, baseline = auroc_interval(value, *counts), 0.5
    return Standing(Estimate(value, *ends), baseline, len(tested), gain)


def auroc_interval(auroc: float, yeses: int, noes: int) -> tuple[float, float]:
    """The 95% score interval on Hanley and McNeil's variance, with both counts at their mean.

    Unlike a bootstrap's, it stays wide when a few photos happen to be ranked without a fault.
    """

    def lower_end(seen: float) -> float:
        def excess(true: float) -> float:
            shared = ((yeses + noes) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
            variance = true * (1 - true) * (1 + shared) / (yeses * noes)
            return float(seen - true - ndtri(0.975) * np.sqrt(variance))

        return float(brentq(excess, 0, min(seen, 1 - 1e-9))) if seen > 0 else 0.0

    return lower_end(auroc), 1 - lower_end(1 - auroc)
