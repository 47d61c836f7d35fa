"""The candidates for a task's scorer: the readout, a head on each kind of features, and a join."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from vlmcal.calibration.head import Head
from vlmcal.calibration.head_fitting import FOLDS, fit_head
from vlmcal.calibration.readout import Platt, fit_platt
from vlmcal.decider.readings import FEATURES, HIDDEN, LOGIT, Readings
from vlmcal.decider.scorers import Heads, Scorer
from vlmcal.stats.arrays import Floats

ENCODER, READOUT, HEAD, JOIN = "head on the encoder", "calibrated readout", "head", "join"
# What a photo costs, as a rank. A model's pass takes several times as long as an encoder's.
COSTS = {ENCODER: 0, READOUT: 1, HEAD: 1, JOIN: 2}
LEAST_SLOPE = 1e-3  # for a standard deviation of the logit. It keeps the photos' order
NOTHING_FOUND = "the head found nothing in these photos that tells the answers apart"
# It takes features, labels of 0 or 1, groups and the head's number. It gives the head, and each
# photo's logit from a fit that left out its group.
HeadFitter = Callable[[Floats, Floats, list[str], int], tuple[Head, Floats]]


@dataclass(frozen=True)
class Examples:
    """Labelled photos as the candidates see them."""

    readings: Readings
    label: Floats  # 0 or 1, or a class's index
    groups: Any
    copies: Any  # the smaller groups, of one photo and its copies
    classes: int = 0  # how many, unless the answer is yes or no

    def take(self, rows: Any) -> "Examples":
        groups, copies = np.asarray(self.groups)[rows], np.asarray(self.copies)[rows]
        return Examples(self.readings.take(rows), self.label[rows], groups, copies, self.classes)

    def ungrouped(self) -> "Examples":
        return replace(self, groups=self.copies)

    def targets(self) -> list[Floats]:
        """What each head learns: the yes, or one class against the rest."""
        if not self.classes:
            return [self.label]
        return [(self.label == k).astype(np.float64) for k in range(self.classes)]


class Candidate(NamedTuple):
    scorer: Scorer
    logit: Floats  # of its own examples, each from a head that left it out


@dataclass(frozen=True)
class Candidates:
    methods: Sequence[str]  # a join comes after its parts
    seed: int
    encoder_head: HeadFitter | None = None

    def fit(self, examples: Examples) -> dict[str, Candidate]:
        fitted: dict[str, Candidate] = {}
        for method in self.methods:
            if method == READOUT:
                platt = fit_platt(examples.readings.logit, examples.label, smoothed=True)
                fitted[method] = Candidate(platt, platt(examples.readings.logit))
            elif method == JOIN:
                parts = fitted.get(HEAD) or fitted[READOUT], fitted[ENCODER]
                fitted[method] = _joined(parts, examples)
            elif method == HEAD:
                heads = [self._model_head(examples, own) for own in examples.targets()]
                fitted[method] = _calibrated((HIDDEN,), heads, examples)
            else:
                assert self.encoder_head
                heads = [
                    self.encoder_head(examples.readings.features, own, [*examples.groups], number)
                    for number, own in enumerate(examples.targets())
                ]
                fitted[method] = _calibrated((FEATURES,), heads, examples)
        return fitted

    def _model_head(self, examples: Examples, target: Floats) -> tuple[Head, Floats]:
        """With too few groups for its own folds, it keeps only the copies of a photo together."""
        groups = np.asarray(examples.groups)
        if min(len({*groups[target == value]}) for value in (0, 1)) < FOLDS:
            groups = np.asarray(examples.copies)
        fit = fit_head(examples.readings.hidden, target, groups.tolist(), self.seed)
        return fit.head, fit.held_out


def _calibrated(
    reads: tuple[str, ...], heads: list[tuple[Head, Floats]], examples: Examples
) -> Candidate:
    """A head always ends in a Platt step. The study's rule would add one in some folds only."""
    logits = np.column_stack([logit for _, logit in heads])
    if examples.classes:
        steps = _class_steps(logits, examples.label.astype(np.int64))
    else:
        steps = [fit_platt(logits[:, 0], examples.label, smoothed=True)]
    # Leaving a photo out tilts a head against its answer. Where nothing outweighs that, the slope
    # is negative, and would turn noise into confidence.
    if steps[0].slope <= 0:
        slope = LEAST_SLOPE / max(float(logits.std()), 1)
        shares = np.log([own.mean() for own in examples.targets()])
        odds = shares if examples.classes else shares - np.log1p(-examples.label.mean())
        steps = [Platt(slope, float(own), NOTHING_FOUND) for own in odds]
    each = [head._replace(platt=step) for (head, _), step in zip(heads, steps, strict=True)]
    logits = np.column_stack([step(own) for step, own in zip(steps, logits.T, strict=True)])
    return Candidate(Heads(reads, each), logits if examples.classes else logits[:, 0])


def _class_steps(logits: Floats, label: Any) -> list[Platt]:
    """One slope, and an intercept for each class, fitted to Platt's smoothed targets."""
    count = logits.shape[1]
    doubt = 1 / (np.bincount(label, minlength=count)[label, None] + 2)
    targets = np.where(label[:, None] == range(count), 1 - doubt, doubt / (count - 1))
    scale = float(logits.std()) or 1.0

    def loss(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(values[0] * logits / scale + values[1:], axis=1)
        excess = np.exp(logs) - targets
        return -(targets * logs).sum(), np.r_[(excess * logits).sum() / scale, excess.sum(axis=0)]

    slope, *intercepts = minimize(loss, np.zeros(count + 1), jac=True).x
    return [Platt(float(slope / scale), float(own)) for own in intercepts]


def _joined(parts: tuple[Candidate, Candidate], examples: Examples) -> Candidate:
    """The sum of two calibrated logits, in which the part that knows less weighs less.

    A sum of linear heads is one linear head on both kinds of features.
    """
    first, second = (_as_heads(part.scorer) for part in parts)
    logits = (parts[0].logit + parts[1].logit).reshape(len(examples.label), -1)
    heads = []
    for pair, logit in zip(zip(first.each, second.each, strict=True), logits.T, strict=True):
        steps = [(head, head.platt or Platt(1, 0)) for head in pair]
        joined = Head(
            np.concatenate([head.mean for head in pair]),
            np.concatenate([head.sd for head in pair]),
            np.concatenate([step.slope * head.weights for head, step in steps]),
            sum(step.slope * head.intercept + step.intercept for head, step in steps),
        )
        heads.append((joined, logit))
    return _calibrated(first.reads + second.reads, heads, examples)


def _as_heads(scorer: Scorer) -> Heads:
    if isinstance(scorer, Heads):
        return scorer
    return Heads((LOGIT,), [Head(np.zeros(1), np.ones(1), np.ones(1), 0.0, scorer)])
