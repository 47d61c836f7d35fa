"""Bounds and alarms for a stream of answers, which stay valid however often one looks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from vlmcal.stats import arrays
from vlmcal.stats.arrays import Floats, Mask

# Log odds ratios. They must not depend on the share that is tested, or drift would void the bounds.
BETS = 2.0 ** np.arange(-7, 3)[:, None]
NEWTON_STEPS = 4  # each is valid by itself, and the fourth is within 1e-8 of the root
FALLS = (1 / 2, 1 / 8)  # of the odds, which an alarm looks for in order to clear
EVENTS_PER_FALSE_CLEARING = 2_000
BASELINE_DELTA = 0.02  # of which one side is used
BASELINE_GROWTH = 1.02  # of the count from one update of the baseline to the next
FIRST_SEARCH = 1024  # events


def accuracy_bounds(correct: ArrayLike, delta: float) -> tuple[Floats, Floats]:
    """A low and a high bound on the accuracy after each answer, which are valid all at once.

    With probability 1 - `delta`, every pair holds the average chance of a correct answer up to
    there. That chance may drift. A late drop moves the average only slowly.
    """
    hits = arrays.labels(correct, "correct")
    arrays.shares(delta=delta)
    right, total = np.cumsum(hits), np.arange(1.0, len(hits) + 1)
    # No pair is narrowed by the earlier ones, because those bound an earlier average.
    return lowest_share(right, total, delta), highest_share(right, total, delta)


def lowest_share(count: ArrayLike, total: ArrayLike, delta: float) -> Floats:
    """The low end of the confidence sequence after each `count` of `total`. It spends delta / 2.

    It is the share at which the mean of the bets' martingales reaches 2 / delta. The logarithm of
    that mean is convex and falls, so Newton's method nears the share from the safe side.
    """
    hits, trials = np.atleast_1d(count), np.maximum(np.atleast_1d(total), 1)
    gains, growth = BETS * hits - (np.log(2 * len(BETS)) - np.log(delta)), np.expm1(BETS)
    share: Floats = (np.expm1(gains / trials) / growth).max(axis=0).clip(0)  # by the best bet alone
    for _ in range(NEWTON_STEPS):
        factors = 1 + share * growth
        logs = gains - trials * np.log(factors)
        top = logs.max(axis=0)
        wealth = np.exp(logs - top)
        summed = wealth.sum(axis=0)
        slope = trials * (wealth * growth / factors).sum(axis=0) / summed
        share = (share + (top + np.log(summed)) / slope).clip(0)
    return share


def highest_share(count: ArrayLike, total: ArrayLike, delta: float) -> Floats:
    """The high end of the confidence sequence, which mirrors the low end."""
    return 1 - lowest_share(np.subtract(total, count), total, delta)


def earlier_share(events: Mask) -> Floats:
    """For each place in a stream, a high bound on the share of events before it."""
    powers = np.arange(np.log(len(events) + 1) / np.log(BASELINE_GROWTH))
    steps = np.unique((BASELINE_GROWTH**powers).astype(int)) - 1
    counts = np.concatenate([[0], np.cumsum(events)])[steps]
    bounds = highest_share(counts, steps, BASELINE_DELTA)
    return np.repeat(bounds, np.diff(steps, append=len(events)))


class Alarm(NamedTuple):
    """Places in a stream: where a rise most likely began, was noticed, and was shown to be over."""

    began: int
    raised: int
    cleared: int | None


class Detector(NamedTuple):
    """A Shiryaev-Roberts detector of a rise in the share of events, such as errors.

    While the chance of an event is at most the usual one, the mean number of answers up to an
    alarm is at least `patience`. It notices soonest that the odds have grown by one of `rises`.
    """

    rises: Sequence[float]
    patience: float

    def alarms(
        self, events: Mask, usual: Floats | float, clears_below: float | None = None
    ) -> list[Alarm]:
        """An alarm lasts until the same detector, turned round, finds a share below `clears_below`.

        That is by default the share with twice the odds that were usual when the rise began.
        """
        usual = np.broadcast_to(usual, events.shape)
        falling, alarms, start = Detector(FALLS, EVENTS_PER_FALSE_CLEARING), [], 0
        while rise := self._first(events, usual, start):
            level = clears_below or expit(logit(usual[rise[0]]) + np.log(2))
            fall = falling._first(events, np.broadcast_to(level, events.shape), rise[1] + 1)
            alarms.append(Alarm(*rise, fall[1] if fall else None))
            start = fall[1] + 1 if fall else len(events)
        return alarms

    def _first(self, events: Mask, usual: Floats, start: int) -> tuple[int, int] | None:
        """Where the first change after `start` began, and where it was noticed.

        The search widens step by step, so that a long stream with many alarms is not read whole for
        each.
        """
        odds, end = np.array(self.rises)[:, None], start
        while end < len(events):
            end = start + max(FIRST_SEARCH, 4 * (end - start))
            steps = events[start:end] * np.log(odds) - np.log1p(usual[start:end] * (odds - 1))
            after = np.cumsum(steps, axis=1)
            before = after - steps
            evidence = after + np.logaddexp.accumulate(-before, axis=1)
            crossed = np.logaddexp.reduce(evidence) >= np.log(self.patience * len(odds))
            if crossed.any():
                at = int(crossed.argmax())
                return start + int(before[evidence[:, at].argmax(), : at + 1].argmin()), start + at
        return None
