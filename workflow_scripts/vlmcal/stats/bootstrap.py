"""The one resampler: a percentile bootstrap over whole groups, with its three allowances.

The plain percentile interval is too narrow with few groups, blind to an outcome that was seldom or
never seen, and too high for an ECE or ACE. `Resampler` allows for each.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.groups import effective_groups, effective_groups_of_both, number_groups
from vlmcal.stats.significance import jeffreys_interval

FEWEST_GROUPS = 5  # an interval from fewer would say nothing
MANY_GROUPS = 100  # from here on, widening would be lost in the bootstrap's own error
RARE = 10  # an outcome seen less often than this is too rare for a bootstrap alone
BIAS_RESAMPLES = 200
CELLS_AT_ONCE = 1_000_000  # bounds memory: resamples in a block times the widest array
MOST_DRAWS_PER_RESAMPLE = 100


class UndefinedError(ValueError):
    pass


class Resampler:
    """Resamples of the rows' groups. Resamplers with the same groups and seed draw the same ones.

    A statistic is a function of weights, with a row for each resample and a column for each group.
    """

    def __init__(self, groups: Any, resamples: int, seed: int, strata: Integers | None = None):
        """With `strata`, the unit is the row instead, and each stratum keeps its size."""
        self._resamples, self._seed = resamples, seed
        self._strata: tuple[int, ...] = ()
        self.group = number_groups(groups)
        if strata is not None:
            self.group = np.argsort(np.argsort(strata, kind="stable"))
            self._strata = tuple(np.unique(strata, return_counts=True)[1].tolist())
        self.count = int(self.group.max(initial=-1)) + 1
        self.once = np.ones((1, self.count))  # the weights of the data as it is

    def support(self, outcome: Floats | None = None) -> float:
        """The effective groups under a mean or, given each row's outcome, under a contrast."""
        if outcome is None:
            return effective_groups(self.group)
        return effective_groups_of_both(self.group, outcome)

    def draw(
        self, statistic: Callable[[Floats], Floats], needed: list[bool] | None = None
    ) -> Floats:
        """The statistic on each resample. UndefinedError says why there is none."""
        if self.count < FEWEST_GROUPS:
            raise UndefinedError(f"fewer than {FEWEST_GROUPS} groups to resample")
        return bootstrap(statistic, self.group, self._resamples, self._seed, self._strata, needed)

    def widened(self, draws: Floats, support: float) -> Floats:
        """Draws with the tails of Student's t, as a spread estimated from few groups calls for.

        No draw is ever moved inwards, which would lift those that lie at exactly 0 off it.
        """
        if support >= MANY_GROUPS:
            return draws
        freedom = max(support, 2) - 1
        chi_square = np.random.default_rng(self._seed).chisquare(freedom, len(draws))
        stretch = np.maximum(1, np.sqrt((freedom + 1) / chi_square))
        centre = draws.mean(axis=0)
        return np.asarray(centre + ((draws - centre).T * stretch).T)

    def most_bias(self, gaps: Callable[[Floats], Floats]) -> float:
        """The most by which noise can be expected to have raised a sum of absolute gaps.

        A bin whose gap may be 0 adds all of its noise, and one whose sign is clear adds none.
        """
        seen = gaps(self.once)[0]
        noise = bootstrap(gaps, self.group, BIAS_RESAMPLES, self._seed, self._strata) - seen
        noise -= noise.mean(axis=0)
        least = np.maximum(np.abs(seen) - 2 * noise.std(axis=0), 0)
        return float((np.abs(least + noise).mean(axis=0) - least).sum())


def unbiased(draws: Floats, seen: float, down: float, up: float) -> Floats:
    """Draws centred on what was seen, then parted by the most that bias can have moved it."""
    deviations = draws - np.median(draws)
    return np.asarray(seen + deviations + np.where(deviations < 0, -down, up))


def is_rare(share: float, rows: float) -> bool:
    return min(share, 1 - share) * rows < RARE


def share_ends(draws: Floats, share: float, rows: float) -> tuple[float, float]:
    """The interval of a share of `rows` effective rows, with room for an unseen outcome."""
    low, high = interval(draws).clip(0, 1)
    if is_rare(share, rows):
        least, most = jeffreys_interval(share, rows)
        return min(low, least), max(high, most)
    return low, high


def bootstrap(
    statistic: Callable[[Floats], Floats],
    group: Integers,
    resamples: int,
    seed: int,
    strata: tuple[int, ...] = (),
    needed: list[bool] | None = None,
) -> Floats:
    """The statistic on each resample, one row each.

    `statistic` gets how often each resample (row) drew each group (column). A resample on which
    it is NaN, as AUROC is with one class, is drawn again; `needed` limits that to some columns.
    `strata` cuts the groups into runs of these lengths, each of which is resampled by itself.
    """
    groups = int(group.max()) + 1
    size = min(resamples, max(1, CELLS_AT_ONCE // len(group)))
    kept: list[Floats] = []
    missing = resamples
    while missing:
        if len(kept) * size >= MOST_DRAWS_PER_RESAMPLE * resamples:
            raise UndefinedError("the statistic is undefined on nearly every resample")
        values = statistic(_weights(strata or (groups,), size, seed, len(kept)).astype(np.float64))
        undefined = np.isnan(values.reshape(size, -1)) & (True if needed is None else needed)
        kept.append(values[~undefined.any(axis=1)][:missing])
        missing -= len(kept[-1])
    return np.concatenate(kept)


@lru_cache(maxsize=256)
def _weights(strata: tuple[int, ...], size: int, seed: int, block: int) -> NDArray[np.uint8]:
    """A block of resamples, kept for other tests because drawing costs more than scoring."""
    random, groups = np.random.default_rng([seed, block]), sum(strata)
    starts = np.cumsum((0, *strata[:-1]))
    picks = np.hstack(
        [
            start + random.integers(n, size=(size, n))
            for start, n in zip(starts, strata, strict=True)
        ]
    )
    picks += groups * np.arange(size)[:, None]
    counts = np.bincount(picks.ravel(), minlength=size * groups)
    return counts.astype(np.uint8).reshape(size, groups)


def interval(values: Floats) -> Floats:
    """The low and high ends of the 95% interval."""
    return np.percentile(values, [2.5, 97.5], axis=0)


def p_value(differences: Floats) -> float:
    """Two-sided, with zeros counting in both tails."""
    rounded = differences.round(12)  # equal metrics can differ in their last bits
    tail = min(int((rounded <= 0).sum()), int((rounded >= 0).sum()))
    return min(1.0, 2 * (1 + tail) / (len(differences) + 1))


def tail_p_value(differences: Floats, seen: float, support: float) -> float:
    """The p-value, carried on below the least that so many resamples can give.

    Where no resample reaches 0, Student's t on `support` groups is laid through what was seen and
    the nearer end of its interval, which holds any skew and any allowance for bias.
    """
    counted = p_value(differences)
    reach = abs(seen - interval(differences)[int(seen < 0)])
    if counted > 2 / (len(differences) + 1) or seen * differences[0] <= 0 or reach < 1e-12:
        return counted
    freedom = max(support, 2) - 1
    t_value = scipy.special.stdtrit(freedom, 0.025) * abs(seen) / reach
    return min(counted, 2 * float(scipy.special.stdtr(freedom, t_value)))
