"""How a decider does on labelled photos that it was not fitted on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from vlmcal.stats.arrays import Floats, Integers, Mask
from vlmcal.stats.decisions import Decisions, confidence_of
from vlmcal.stats.groups import number_groups
from vlmcal.stats.significance import share_interval_of_groups

NO, YES, DEFERRED = 0, 1, -1  # an answer is one of these, or a class's index


def probabilities_of(logit: Floats) -> Floats:
    """A column for each answer: no and then yes, or the classes."""
    if logit.ndim == 1:
        return np.column_stack([expit(-logit), expit(logit)])
    return np.asarray(softmax(logit, axis=1))


def likeliest(logit: Floats) -> tuple[Integers, Floats]:
    """Each photo's likeliest answer, and the confidence in it."""
    if logit.ndim == 1:
        return (logit >= 0).astype(np.int64), confidence_of(logit)
    return logit.argmax(axis=1), probabilities_of(logit).max(axis=1).round(12)


def brier_scores(logit: Floats, label: Floats) -> Floats:
    """Half the squared error over all answers, which for a yes or no is the usual score."""
    chances = probabilities_of(logit)
    return np.asarray(((chances - (label[:, None] == range(chances.shape[1]))) ** 2).sum(1) / 2)


@dataclass(frozen=True)
class Trial:
    label: Floats
    logit: Floats
    familiar: Mask  # the others go to a person, whatever their logit
    groups: Any

    @cached_property
    def probabilities(self) -> Floats:
        return probabilities_of(self.logit)

    @property
    def counts(self) -> Integers:
        """How many photos have each true answer."""
        return np.bincount(self.label.astype(np.int64), minlength=self.probabilities.shape[1])

    def answers_at(self, threshold: float) -> Integers:
        answer, confidence = likeliest(self.logit)
        return np.where(self.familiar & (confidence >= threshold), answer, DEFERRED)

    def scores(self) -> dict[str, float]:
        """These leave out the threshold and the guard. Classes get the mean of their AUROCs."""
        ranked = [(self.label, self.logit)]
        if self.logit.ndim > 1:
            ranked = [((self.label == k) * 1.0, own) for k, own in enumerate(self.probabilities.T)]
        return {
            "brier": float(brier_scores(self.logit, self.label).mean()),
            "auroc": float(np.mean([Decisions(*own).observed("auroc") for own in ranked])),
            "accuracy": float((likeliest(self.logit)[0] == self.label).mean()),
        }

    def expectations(self, thresholds: Any) -> list[dict[str, Any]]:
        return [{"threshold": own} | self.outcome(self.answers_at(own)) for own in thresholds]

    def outcome(self, answers: Integers) -> dict[str, Any]:
        """`commoner` is the accuracy of always giving the commonest answer, on all these photos."""
        decided, counts = answers != DEFERRED, self.counts
        right = (answers == self.label)[decided].astype(np.float64)
        values: list[float | None] = [None] * 3
        if len(right):
            group = number_groups(np.asarray(self.groups)[decided])
            values = [float(right.mean()), *share_interval_of_groups(right, group)]
        found = {
            "decided": len(right),
            "coverage": float(decided.mean()),
            **dict(zip(("accuracy", "accuracy_low", "accuracy_high"), values, strict=True)),
            "unfamiliar": float(1 - self.familiar.mean()),
            "commoner": float(counts.max() / counts.sum()),
        }
        if self.logit.ndim > 1:
            return found
        (_, false_alarms, _), (misses, _, _) = self.confusion(answers)
        yes, no = int(counts[YES]), int(counts[NO])
        return found | {"misses": misses, "yes": yes, "false_alarms": false_alarms, "no": no}

    def confusion(self, answers: Integers) -> list[list[int]]:
        """A row for each true answer, and a column for each one given, with the deferred last."""
        matrix = np.zeros((len(self.counts), len(self.counts) + 1), dtype=np.int64)
        np.add.at(matrix, (self.label.astype(np.int64), answers), 1)
        return [[int(count) for count in row] for row in matrix]
