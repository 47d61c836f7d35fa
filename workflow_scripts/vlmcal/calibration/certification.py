"""A threshold with a guarantee: Learn-then-Test, with exact binomial tails."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from vlmcal.stats import arrays

GROWTH = 1.05  # of the count from one test to the next. Each test is a chance to stop too early
FIRST_ERRORS = 2  # that the first test should survive, where the items allow


def certified_threshold(
    correct: ArrayLike, confidence: ArrayLike, target: float, delta: float
) -> float | None:
    """The lowest threshold at which accuracy is at least `target` with probability 1 - `delta`.

    None if the data cannot support one. The items must be independent, come from the same source
    as those to be decided, and have played no part in fitting the confidence.
    """
    hits, scores = arrays.outcomes(correct, confidence)
    for name, value in (("target", target), ("delta", delta)):
        if not (isinstance(value, Real) and 0 < value < 1):
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    order = np.argsort(-scores, kind="stable")
    ranked, errors = scores[order], np.cumsum(1 - hits[order])

    # The sequence depends on no label and ends at the first failure, so it spends delta once.
    tolerant = min(answers_needed(target, delta, FIRST_ERRORS), len(ranked) // 4)
    count, certified = max(answers_needed(target, delta), tolerant), None
    while count <= len(ranked):
        count = int(np.searchsorted(-ranked, -ranked[count - 1], side="right"))  # with all its ties
        if bdtr(errors[count - 1], count, 1 - target) > delta:
            break
        certified = float(ranked[count - 1])
        count = min(math.ceil(count * GROWTH), max(len(ranked), count + 1))
    return certified


def answers_needed(target: float, delta: float, errors: int = 0) -> int:
    """The fewest answered items that certify `target` with that many errors among them."""
    low, high = errors, errors + 1
    while bdtr(errors, high, 1 - target) > delta:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if bdtr(errors, middle, 1 - target) > delta else (low, middle)
    return high
