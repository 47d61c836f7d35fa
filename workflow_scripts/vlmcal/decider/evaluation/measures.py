"""What a decider's answers on labelled photos measure, under any weighting of their groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from vlmcal.decider.decider import ABSTAIN, UNFAMILIAR
from vlmcal.decider.trial import DEFERRED, YES
from vlmcal.stats.arrays import Floats, Integers, Mask
from vlmcal.stats.bootstrap import Resampler, UndefinedError, interval
from vlmcal.stats.group_tally import GroupTally
from vlmcal.stats.groups import effective_groups, effective_groups_of_both
from vlmcal.stats.significance import share_interval_of_groups

RESAMPLES, SEED = 2000, 0


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Either is None where the photos cannot give it."""

    value: float | None
    low: float | None = None
    high: float | None = None
    count: int | None = None  # a share is so many photos...
    of: int | None = None  # ...of so many


@dataclass(frozen=True)
class Mean:
    """The mean of a number for each photo, over the photos in `among`."""

    values: Floats
    among: Mask
    group: Integers

    def __call__(self, weights: Floats) -> Floats:
        above, below = (
            weights @ np.bincount(self.group, own) for own in (self.values * self.among, self.among)
        )
        return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0))

    @property
    def support(self) -> float:
        """The effective number of groups that it rests on."""
        return effective_groups(self.group[self.among])


class Share(Mean):
    """A mean of values that are 0 or 1."""

    def estimate(self) -> Estimate:
        hits = self.values[self.among]
        if not len(hits):
            return Estimate(None, count=0, of=0)
        low, high = share_interval_of_groups(hits, self.group[self.among])
        return Estimate(float(hits.mean()), low, high, int(hits.sum()), len(hits))


class Auroc:
    """With classes, the mean over those that are present of each one's AUROC against the rest."""

    def __init__(self, truth: Integers, probabilities: Floats, group: Integers) -> None:
        present = np.unique(truth) if probabilities.shape[1] > 2 else [YES]
        sides = {own: (truth == own).astype(np.float64) for own in present}
        self._tallies = [
            GroupTally(is_it, probabilities[:, k], group) for k, is_it in sides.items()
        ]
        self.support = min(effective_groups_of_both(group, is_it) for is_it in sides.values())

    def __call__(self, weights: Floats) -> Floats:
        return np.asarray(np.mean([own.metric("auroc", weights) for own in self._tallies], axis=0))


Measure = Mean | Auroc


def estimate(measure: Measure, resampler: Resampler) -> Estimate:
    if isinstance(measure, Share):
        return measure.estimate()
    seen = float(measure(resampler.once)[0])
    if np.isnan(seen):
        return Estimate(None)
    try:
        draws = resampler.draw(measure)
    except UndefinedError:
        return Estimate(seen)
    if np.ptp(interval(draws)) < 1e-12:  # as for a perfect AUROC, which is no certainty
        return Estimate(seen)
    low, high = interval(resampler.widened(draws, measure.support)).clip(0, 1)
    return Estimate(seen, min(float(low), seen), max(float(high), seen))


@dataclass(frozen=True)
class Answers:
    """One decider's answers on one task, beside the true ones."""

    names: list[str]  # no and yes, or the classes
    has_classes: bool
    truth: Integers
    given: Integers
    confidence: Floats
    probabilities: Floats  # a column for each of the names
    unfamiliar: Mask
    group: Integers

    @classmethod
    def of(
        cls,
        decisions: Sequence[Mapping[str, Any]],
        classes: list[str] | None,
        truth: Integers,
        group: Integers,
    ) -> Self:
        names = classes or ["no", "yes"]
        codes = {name: code for code, name in enumerate(names)} | {ABSTAIN: DEFERRED}
        probabilities = [
            [own["probabilities"][name] for name in classes]
            if classes
            else [1 - own["p_yes"], own["p_yes"]]
            for own in decisions
        ]
        return cls(
            names,
            bool(classes),
            truth,
            np.array([codes[own["decision"]] for own in decisions]),
            np.array([own["confidence"] for own in decisions]),
            np.array(probabilities),
            np.array([own.get("reason") == UNFAMILIAR for own in decisions]),
            group,
        )

    @property
    def decided(self) -> Mask:
        return np.asarray(self.given != DEFERRED)

    @property
    def wrong(self) -> Mask:
        return np.asarray(self.decided & (self.given != self.truth))

    def share(self, hits: Mask, among: Mask | None = None) -> Share:
        among = np.ones(len(hits), dtype=bool) if among is None else among
        return Share(hits.astype(np.float64), among, self.group)

    def errors_on(self, answer: int) -> dict[str, Share]:
        """A deferred photo is neither a miss nor a false alarm, but counts among the photos."""
        return {
            "miss": self.share(self.wrong, self.truth == answer),
            "false_alarm": self.share(self.given == answer, self.truth != answer),
        }

    def shares(self) -> dict[str, Share]:
        return {
            "coverage": self.share(self.decided),
            "unfamiliar": self.share(self.unfamiliar),
            "accuracy": self.share(self.given == self.truth, self.decided),
            **({} if self.has_classes else self.errors_on(YES)),
        }

    def measures(self) -> dict[str, Measure]:
        """AUROC and the Brier score are over all photos, whatever the thresholds and the guard."""
        is_true = self.truth[:, None] == np.arange(len(self.names))
        # Half the sum over the answers is the usual score for a yes or no.
        brier = ((self.probabilities - is_true) ** 2).sum(axis=1) / 2
        return {
            **self.shares(),
            "auroc": Auroc(self.truth, self.probabilities, self.group),
            "brier": Mean(brier, np.ones(len(brier), dtype=bool), self.group),
        }

    def confusion(self) -> list[list[int]]:
        """A row for each true answer, and a column for each one given, with the deferred last."""
        matrix = np.zeros((len(self.names), len(self.names) + 1), dtype=np.int64)
        np.add.at(matrix, (self.truth, self.given), 1)
        return [[int(count) for count in row] for row in matrix]
