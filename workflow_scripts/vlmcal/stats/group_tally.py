"""The metrics of one set of answers, under any weighting of their groups.

A bootstrap scores thousands of weightings, so each metric uses the coarsest sums that decide it.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy

from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.tally import BINNED, Tally, bin_index

MOST_DENSE_LEVELS = 32  # with so few distinct confidences, a dense product is the faster
CELLS_IN_CACHE = 80_000  # a metric passes over its arrays many times, so they should fit there
RANKED = ("auroc", "aurc")


class GroupTally:
    """Outcomes summed by group. Weights have a row for each resample, and a column a group."""

    def __init__(
        self, correct: Floats, confidence: Floats, group: Integers, groups: int | None = None
    ) -> None:
        self._correct, self._confidence, self._group = correct, confidence, group
        self._groups = groups or int(group.max()) + 1
        self._levels, self._level = np.unique(confidence, return_inverse=True)
        self._sizes = self._summed(None)
        self._excess: dict[int, Floats] = {}  # of each group in each bin, by the number of bins

    def weighted(self, weights: Floats) -> Tally:
        return _weighted(self._by_level, weights)

    def metric(self, name: str, weights: Floats, bins: int = 0) -> Floats:
        if name in BINNED:
            return np.asarray(np.abs(self.gaps(name, weights, bins)).sum(axis=1))
        if name in RANKED:
            return _in_slices(getattr(Tally, name), self._by_run, weights)
        losses = {"accuracy": self._correct, "brier": (self._confidence - self._correct) ** 2}
        return np.asarray(weights @ self._summed(losses[name]) / (weights @ self._sizes))

    def gaps(self, name: str, weights: Floats, bins: int) -> Floats:
        """Each bin's weighted excess of confidence. Their sizes add up to the ECE or the ACE."""
        if name == "ace":
            return _in_slices(lambda tally: tally.gaps(name, bins), self._by_level, weights)
        if bins not in self._excess:
            places = (self._group, bin_index(self._confidence, bins))
            excess = self._confidence - self._correct
            sums = scipy.sparse.csr_array((excess, places), shape=(self._groups, bins))
            self._excess[bins] = sums.toarray()
        return np.asarray(weights @ self._excess[bins] / (weights @ self._sizes)[:, None])

    def risk(self, weights: Floats, coverage: Floats) -> Floats:
        """The error rate among the most confident share of the items, for each share."""
        return _in_slices(lambda tally: tally.risk(coverage), self._by_run, weights)

    def _summed(self, values: Floats | None) -> Floats:
        return np.bincount(self._group, values, self._groups).astype(np.float64)

    @cached_property
    def _by_level(self) -> "Sums":
        return self._sums(self._levels, self._level)

    @cached_property
    def _by_run(self) -> "Sums":
        """Neighbouring levels that are all correct, or all wrong, rank alike and so become one."""
        share = np.bincount(self._level, self._correct) / np.bincount(self._level)
        starts = np.r_[True, (share[1:] != share[:-1]) | (share[1:] % 1 != 0)]
        return self._sums(self._levels[starts], (starts.cumsum() - 1)[self._level])

    def _sums(self, levels: Floats, level: Integers) -> "Sums":
        places, shape = (self._group, level), (self._groups, len(levels))
        items = scipy.sparse.csr_array((np.ones(len(level)), places), shape=shape)
        hits = scipy.sparse.csr_array((self._correct, places), shape=shape)
        both = scipy.sparse.hstack([items, hits]).tocsr()
        return levels, both.toarray() if len(levels) <= MOST_DENSE_LEVELS else both


# The levels, and each group's items and hits at each.
Sums = tuple[Floats, "scipy.sparse.csr_array | Floats"]


def _weighted(sums: Sums, weights: Floats) -> Tally:
    levels, matrix = sums
    return Tally(levels, *np.hsplit(weights @ matrix, 2))


def _in_slices(metric: Callable[[Tally], Floats], sums: Sums, weights: Floats) -> Floats:
    slices = min(len(weights), len(weights) * len(sums[0]) // CELLS_IN_CACHE + 1)
    return np.concatenate([metric(_weighted(sums, own)) for own in np.array_split(weights, slices)])
