"""What a random sample of checked verdicts says of a judge, and of the accuracy that it graded.

An answer that was drawn but not checked may have been left out for any reason. So each end of an
interval takes all such answers in the way that moves it outwards.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.groups import effective_groups, effective_rows, number_groups
from vlmcal.stats.significance import jeffreys_interval

KAPPA_DRAWS = 4000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Sample:
    """The drawn answers among the `judged` that the judge saw. At least one has been checked."""

    accepted: Floats  # 1 or 0, by the judge
    checked: Floats  # likewise by the user, or NaN
    item: Integers  # which is the unit that was drawn
    judged: int
    alpha: float = 0.05

    @property
    def shares(self) -> Floats:
        """Rows are rejected and accepted. Columns are wrong, right and not checked."""
        by_user = np.nan_to_num(self.checked, nan=2)
        cell = (3 * self.accepted + by_user).astype(np.int64)
        return np.asarray(np.bincount(cell, minlength=6).reshape(2, 3) / len(cell))

    @property
    def size(self) -> float:
        """The answers to one item count as one, since they were drawn together."""
        return effective_groups(number_groups(self.item))

    @property
    def narrowing(self) -> float:
        """The finite-population correction, which is 0 once every answer has been drawn."""
        return float(np.sqrt((self.judged - len(self.item)) / max(self.judged - 1, 1)))

    def ends(self, share: float) -> tuple[float, float]:
        """The interval of Clopper and Pearson, which leaves room for an error that was not seen."""
        hits, misses, tail = share * self.size, (1 - share) * self.size, self.alpha / 2
        low = betaincinv(hits, misses + 1, tail) if hits > 1e-9 else 0
        high = betaincinv(hits + 1, misses, 1 - tail) if misses > 1e-9 else 1
        return share - self.narrowing * (share - low), share + self.narrowing * (high - share)


def agreement(sample: Sample) -> Estimate:
    shares = sample.shares
    agreed, blank = float(np.trace(shares)), float(shares[:, 2].sum())
    return Estimate(agreed / (1 - blank), sample.ends(agreed)[0], sample.ends(agreed + blank)[1])


def kappa(sample: Sample, seed: int) -> Estimate | None:
    """Cohen's kappa. It is None where the judge and the user both always said the same thing.

    The interval is that of Dirichlet draws of the four shares, each end with one further answer
    against it, as the interval of Clopper and Pearson has for two shares.
    """
    seen, blank = sample.shares[:, :2], np.diag(sample.shares[:, 2])
    if np.trace(seen) == seen.sum() == seen.max():
        return None
    random, value, ends = np.random.default_rng(seed), float(_kappa(seen / seen.sum())), []
    tail = sample.alpha / 2
    for turn, quantile in ((np.fliplr, tail), (np.asarray, 1 - tail)):
        worst = seen + turn(blank)
        draws = random.dirichlet((worst * sample.size + turn(np.eye(2))).ravel() + 0.1, KAPPA_DRAWS)
        end, centre = np.quantile(_kappa(draws.reshape(-1, 2, 2)), quantile), _kappa(worst)
        ends.append(float(centre + sample.narrowing * (end - centre)))
    return Estimate(value, min(ends[0], value), max(ends[1], value))


def corrected_accuracy(sample: Sample, correct: Floats, group: Integers) -> Estimate:
    """The judge's accuracy plus its mean error (prediction-powered inference).

    `correct` has the judge's own grade of every answer, with no override. The interval joins
    two uncertainties: which verdicts were drawn, and which groups the study happens to hold.
    """
    (_, missed, blank_rejected), (passed, _, blank_accepted) = sample.shares
    blank, weight = blank_rejected + blank_accepted, sample.judged / len(correct)
    graded, groups = float(correct.mean()), effective_groups(group)
    # The sample is too small to show how the errors cluster, so whole groups are taken to err.
    variance = graded * (1 - graded) / effective_rows(correct, group)
    variance += weight * (missed + passed + blank) / groups

    def accuracy(error: float) -> float:
        return float(np.clip(graded + weight * error, 0, 1))

    def end(outward: float, inward: float, sign: int) -> float:
        """`outward` is the share of the errors that move the accuracy towards this end."""
        centre = accuracy(sign * (outward - inward))
        rows = np.clip(centre * (1 - centre) / max(variance, 1e-300), groups, len(correct))
        of_groups = jeffreys_interval(centre, float(rows))[sign > 0] - centre
        reach = np.hypot(weight * _reach(sample, outward, inward), of_groups)
        return float(np.clip(centre + sign * reach, 0, 1))

    low, high = end(passed + blank_accepted, missed, -1), end(missed + blank_rejected, passed, 1)
    value = accuracy((missed - passed) / (1 - blank))
    return Estimate(value, min(low, value), max(high, value))


def _reach(sample: Sample, first: float, second: float) -> float:
    """How far above what was seen the difference of two shares of one sample may lie.

    This is Newcombe's square-and-add, with the correlation of two shares that exclude each other.
    """
    up, down = sample.ends(first)[1] - first, second - sample.ends(second)[0]
    opposed = np.sqrt(first * second / max((1 - first) * (1 - second), 1e-300))
    return float(np.sqrt(up**2 + down**2 + 2 * opposed * up * down))


def _kappa(shares: Floats) -> Floats:
    chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    agreed = np.trace(shares, axis1=-2, axis2=-1)
    return np.asarray((agreed - chance) / np.maximum(1 - chance, 1e-300))
