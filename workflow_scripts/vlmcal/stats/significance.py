"""Significance tests, their correction, and the interval of a share."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv

from vlmcal.stats.arrays import Floats, labels, probabilities, same_length


def holm(p_values: ArrayLike) -> Floats:
    """Holm-adjusted p-values, in the order given."""
    raw = probabilities(p_values, "p_values")
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def mcnemar(correct_a: ArrayLike, correct_b: ArrayLike) -> float:
    """The exact two-sided p-value that two models are equally accurate on the same items."""
    a, b = labels(correct_a, "correct_a"), labels(correct_b, "correct_b")
    same_length(correct_a=a, correct_b=b)
    only_a, only_b = int((a > b).sum()), int((b > a).sum())
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)))


def jeffreys_interval(hits: Floats, count: Floats) -> tuple[Floats, Floats]:
    """The ends of the 95% interval of a share."""
    low, high = (betaincinv(hits + 0.5, count - hits + 0.5, tail) for tail in (0.025, 0.975))
    return np.where(hits > 0, low, 0), np.where(hits < count, high, 1)
