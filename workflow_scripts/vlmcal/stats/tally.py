"""Every metric, computed on counts of items with equal confidence.

Counts make the order of rows irrelevant, and let one call score thousands of resamples.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from vlmcal.stats.arrays import Floats, Integers

BINNED = ("ece", "ace")


@dataclass(frozen=True)
class Tally:
    """`count` and `hits` have a row for each resample and a column for each `confidence`."""

    confidence: Floats  # distinct and rising
    count: Floats
    hits: Floats

    @classmethod
    def of(cls, correct: Floats, confidence: Floats) -> "Tally":
        levels, level = np.unique(confidence, return_inverse=True)
        count = np.bincount(level).astype(np.float64)
        hits = np.bincount(level, weights=correct).astype(np.float64)
        return cls(levels, count[None], hits[None])

    @property
    def n(self) -> Floats:
        return np.asarray(self.count.sum(axis=1))

    def accuracy(self) -> Floats:
        return np.asarray(self.hits.sum(axis=1) / self.n)

    def mean_confidence(self) -> Floats:
        return self.count @ self.confidence / self.n

    def brier(self) -> Floats:
        misses = self.count - self.hits
        return (self.hits @ (1 - self.confidence) ** 2 + misses @ self.confidence**2) / self.n

    def binned(self, bins: int) -> tuple[Floats, Floats, Floats]:
        """Items, hits and summed confidence in each equal-width bin."""
        member = np.equal.outer(bin_index(self.confidence, bins), np.arange(bins)).astype(float)
        return self.count @ member, self.hits @ member, (self.count * self.confidence) @ member

    def gaps(self, name: str, bins: int) -> Floats:
        """Each bin's weighted excess of confidence. Their sizes add up to the ECE or the ACE."""
        if name == "ece":
            _, hits, confidence = self.binned(bins)
            return (confidence - hits) / self.n[:, None]
        edges = equal_count_edges(self.n, bins)
        excess = self.count * self.confidence - self.hits
        gaps, sizes = np.diff(_total_up_to(edges, self.count, excess)), np.diff(edges)
        return np.asarray(gaps / np.maximum(sizes, 1) / (sizes > 0).sum(axis=1, keepdims=True))

    def ece(self, bins: int) -> Floats:
        return np.asarray(np.abs(self.gaps("ece", bins)).sum(axis=1))

    def ace(self, bins: int) -> Floats:
        return np.asarray(np.abs(self.gaps("ace", bins)).sum(axis=1))

    def auroc(self) -> Floats:
        """The chance that a hit outranks a miss, ties counting half. NaN with one class."""
        misses = self.count - self.hits
        wins = (self.hits * (misses.cumsum(axis=1) - misses / 2)).sum(axis=1)
        pairs = self.hits.sum(axis=1) * misses.sum(axis=1)
        return np.asarray(np.divide(wins, pairs, out=np.full(len(wins), np.nan), where=pairs > 0))

    def aurc(self) -> Floats:
        count, misses = self.count[:, ::-1], (self.count - self.hits)[:, ::-1]
        ranks, errors = _running_total(count), _running_total(misses)
        rate = misses / np.maximum(count, 1)
        # A tie group of m items that follows K items with E errors adds the sum, over j = 1..m,
        # of (E + rate * j) / (K + j). Differences of digamma are sums of 1 / (K + j).
        harmonic = np.diff(_digamma_after(ranks), axis=1)
        risks = misses + (errors[:, :-1] - rate * ranks[:, :-1]) * harmonic
        return np.asarray(risks.sum(axis=1) / self.n)

    def risk(self, coverage: Floats) -> Floats:
        """The error rate among the most confident share of the items, for each share."""
        kept = np.outer(self.n, coverage)
        return _total_up_to(kept, self.count[:, ::-1], (self.count - self.hits)[:, ::-1]) / kept

    def metric(self, name: str, bins: int) -> Floats:
        method = getattr(self, name)
        return np.asarray(method(bins) if name in BINNED else method())

    def if_calibrated(self, random: np.random.Generator) -> "Tally":
        """For each row, the outcomes of a perfectly calibrated predictor with its confidences."""
        hits = random.binomial(self.count.astype(np.int64), self.confidence)
        return Tally(self.confidence, self.count, hits.astype(np.float64))


def equal_count_edges(n: Floats, bins: int) -> Floats:
    """For each n, the ranks at which `numpy.array_split` cuts."""
    steps = np.arange(bins + 1)
    return steps * (n[:, None] // bins) + np.minimum(steps, n[:, None] % bins)


def bin_index(confidence: Floats, bins: int) -> Integers:
    """Bins are (low, high], and 0 belongs to the first."""
    edges = np.linspace(0, 1, bins + 1)
    return np.maximum(np.searchsorted(edges, confidence, side="left") - 1, 0)


def _total_up_to(ranks: Floats, count: Floats, values: Floats) -> Floats:
    """Each row's sum of `values` over its first `ranks` items. Tied items share evenly."""
    ends = _running_total(count)
    shift = np.arange(len(count))[:, None] * (ends.max() + 1)  # lays the rows end to end
    totals = np.interp(ranks + shift, (ends + shift).ravel(), _running_total(values).ravel())
    return np.asarray(totals)


def _digamma_after(ranks: Floats) -> Floats:
    """Resamples give whole ranks, few and often repeated, so a table is several times faster."""
    whole = ranks.astype(np.intp)
    if ranks.size > ranks[:, -1].max() and np.array_equal(whole, ranks):
        return np.asarray(scipy.special.digamma(np.arange(whole[:, -1].max() + 1) + 1.0)[whole])
    return np.asarray(scipy.special.digamma(ranks + 1))


def _running_total(values: Floats) -> Floats:
    return np.cumulative_sum(values, axis=1, include_initial=True)
