"""Thresholds with a guarantee, on accuracy or on misses, from exact binomial tails."""

import math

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
    return min(certified_thresholds(correct, confidence, target, delta), default=None)


def certified_thresholds(
    correct: ArrayLike, confidence: ArrayLike, target: float, delta: float
) -> list[float]:
    """Each threshold that Learn-then-Test passes, from the highest. They hold all at once."""
    hits, scores = arrays.outcomes(correct, confidence)
    arrays.shares(target=target, delta=delta)
    order = np.argsort(-scores, kind="stable")
    ranked, errors = scores[order], np.cumsum(1 - hits[order])

    # The sequence depends on no label and ends at the first failure, so it spends delta once.
    tolerant = min(answers_needed(target, delta, FIRST_ERRORS), len(ranked) // 4)
    count, certified = max(answers_needed(target, delta), tolerant), []
    while count <= len(ranked):
        count = int(np.searchsorted(-ranked, -ranked[count - 1], side="right"))  # with all its ties
        if bdtr(errors[count - 1], count, 1 - target) > delta:
            break
        certified.append(float(ranked[count - 1]))
        count = min(math.ceil(count * GROWTH), max(len(ranked), count + 1))
    return certified


def certified_miss_threshold(
    p_yes: ArrayLike, label: ArrayLike, max_miss: float, delta: float
) -> float | None:
    """Say no only below this P(yes), and at most `max_miss` of the true yeses get a no.

    That holds with probability 1 - `delta`, however rare a yes is. None if there are too few yeses.
    They must be independent, come from the same source as those to be decided, and have played no
    part in fitting `p_yes`.
    """
    scores, is_yes = arrays.probabilities(p_yes, "p_yes"), arrays.labels(label, "label")
    arrays.same_length(p_yes=scores, label=is_yes)
    arrays.shares(max_miss=max_miss, delta=delta)
    yeses = np.sort(scores[is_yes == 1])
    rank = int((bdtr(np.arange(len(yeses)), len(yeses), max_miss) <= delta).sum())
    return float(yeses[rank - 1]) if rank else None


def answers_needed(target: float, delta: float, errors: int = 0) -> int:
    """The fewest answered items that certify `target` with that many errors among them."""
    low, high = errors, errors + 1
    while bdtr(errors, high, 1 - target) > delta:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if bdtr(errors, middle, 1 - target) > delta else (low, middle)
    return high
