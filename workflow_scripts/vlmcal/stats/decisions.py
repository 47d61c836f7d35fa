"""Metrics of yes/no decisions, under any weighting of the groups.

AUROC and the Brier score set P(yes) against the label. ECE, AURC and coverage set the
confidence, max(P, 1 - P), against correctness.
"""

from functools import cached_property

import numpy as np
import scipy

from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.group_tally import GroupTally


def at(metric: str, threshold: float) -> str:
    """The name of `coverage` or `accuracy` among the items that reach a threshold."""
    return f"{metric}@{threshold}"


def confidence_of(logit: Floats) -> Floats:
    """Rounded, so that a stated 90% still reaches 0.9 after its way through a logit."""
    return np.asarray(scipy.special.expit(np.abs(logit)).round(12))


class Decisions:
    """Rankings use the logit, which keeps apart the items whose probability rounds to 1."""

    def __init__(self, label: Floats, logit: Floats, group: Integers | None = None) -> None:
        self.label, self.logit = label, logit
        self.correct = ((logit >= 0) == (label == 1)).astype(np.float64)
        self.confidence = confidence_of(logit)
        self._group = np.arange(len(label)) if group is None else group
        places = self._group, np.arange(len(label))
        self._member = scipy.sparse.csr_array((np.ones(len(label)), places))
        self._sizes = self._member @ np.ones(len(label))

    def observed(self, name: str, bins: int = 0) -> float:
        return float(self.metric(name, np.ones((1, len(self._sizes))), bins)[0])

    def metric(self, name: str, weights: Floats, bins: int = 0) -> Floats:
        """One value for each row of `weights`, which has a column for each group."""
        if name == "auroc":
            return self._by_logit.metric(name, weights)
        if name == "aurc":
            return self._by_confidence.metric(name, weights)
        if name == "brier":
            return self._by_chance.metric(name, weights)
        if name == "ece":
            return np.asarray(np.abs(self.gaps(weights, bins)).sum(axis=1))
        kind, _, threshold = name.partition("@")
        covered = (self.confidence >= float(threshold or 0)).astype(np.float64)
        coverage = self._mean(covered, weights)
        if kind == "coverage":
            return coverage
        hits = self._mean(covered * self.correct, weights)
        return np.asarray(
            np.divide(hits, coverage, out=np.full(len(hits), np.nan), where=coverage > 0)
        )

    def gaps(self, weights: Floats, bins: int) -> Floats:
        """Each bin's weighted excess of confidence. Their sizes add up to the ECE."""
        return self._by_rounded_confidence.gaps("ece", weights, bins)

    def _mean(self, values: Floats, weights: Floats) -> Floats:
        return np.asarray(weights @ (self._member @ values) / (weights @ self._sizes))

    @cached_property
    def _by_logit(self) -> GroupTally:
        return GroupTally(self.label, self.logit, self._group)

    @cached_property
    def _by_chance(self) -> GroupTally:
        return GroupTally(self.label, np.asarray(scipy.special.expit(self.logit)), self._group)

    @cached_property
    def _by_rounded_confidence(self) -> GroupTally:
        return GroupTally(self.correct, self.confidence, self._group)

    @cached_property
    def _by_confidence(self) -> GroupTally:
        return GroupTally(self.correct, np.abs(self.logit), self._group)
