"""Exact tests, their correction, and the interval of a share."""

from collections.abc import Hashable, Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike

from vlmcal.stats.arrays import Floats, Integers, group_names, labels, probabilities, same_length
from vlmcal.stats.groups import effective_groups, effective_rows, number_groups


def holm(p_values: ArrayLike) -> Floats:
    """Holm-adjusted p-values, in the order given."""
    raw = probabilities(p_values, "p_values")
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def mcnemar(
    correct_a: ArrayLike, correct_b: ArrayLike, groups: Sequence[Hashable] | None = None
) -> float:
    """The exact two-sided p-value that two models are equally accurate on the same items.

    With `groups`, one for each item, a whole group is as likely to favour either model. That is
    McNemar's test where each item is its own group, and copies of an item then add no evidence.
    """
    a, b = labels(correct_a, "correct_a"), labels(correct_b, "correct_b")
    same_length(correct_a=a, correct_b=b)
    leads = (a - b).astype(np.int64)
    if groups is not None:
        same_length(correct_a=a, groups=groups)
        leads = np.bincount(number_groups(group_names(groups)), leads).astype(np.int64)
    chances = np.ones(1)  # of each total of the leads that fall to one model
    for lead, count in zip(*np.unique(np.abs(leads[leads != 0]), return_counts=True), strict=True):
        spaced = np.zeros(lead * count + 1)
        spaced[::lead] = _fair_coins(count)
        chances = np.convolve(chances, spaced)
    smaller = min(leads[leads > 0].sum(), -leads[leads < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def share_interval(hits: Floats, group: Integers) -> tuple[float, float]:
    """The 95% interval of the share of hits: Jeffreys's, on the effective number of rows."""
    return jeffreys_interval(float(hits.mean()), effective_rows(hits, group))


def share_interval_of_groups(hits: Floats, group: Integers) -> tuple[float, float]:
    """The same with each group as one row, for groups that can fail as a whole, as a day can.

    Until such a failure has been seen, the rows look independent, and prove nothing about it.
    """
    return jeffreys_interval(float(hits.mean()), effective_groups(group))


def jeffreys_interval(share: float, rows: float) -> tuple[float, float]:
    """The 95% interval of a share of independent rows. It always holds the share itself."""
    hits, misses = share * rows, (1 - share) * rows
    low, high = scipy.special.betaincinv(hits + 0.5, misses + 0.5, [0.025, 0.975])
    return min(float(low), share), max(float(high), share)


def binomial_p_value(share: float, rows: float, expected: float) -> float:
    """The exact two-sided p-value that independent rows are hits with the expected chance."""
    hits, misses = share * rows, (1 - share) * rows
    at_least = scipy.special.betainc(hits, misses + 1, expected) if hits else 1
    at_most = scipy.special.betainc(misses, hits + 1, 1 - expected) if misses else 1
    return min(1.0, 2 * float(min(at_least, at_most)))


def _fair_coins(count: int) -> Floats:
    """The chance of each number of heads."""
    log_factorials = scipy.special.gammaln(np.arange(count + 1) + 1)
    log_ways = log_factorials[-1] - log_factorials - log_factorials[::-1]
    return np.asarray(np.exp(log_ways - count * np.log(2)))
