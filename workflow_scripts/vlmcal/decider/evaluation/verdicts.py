"""Whether labelled photos show that a promise holds, that it is broken, or neither."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from scipy.special import betaincinv

from vlmcal.decider.evaluation.measures import Share
from vlmcal.decider.promises import Promise

HOLDS, BROKEN, NOT_ENOUGH = "holds", "broken", "not enough photos"
LEVEL = 0.05  # the most that the chance of a false "holds" may be, and that of a false "broken"
MOST_NEEDED = 1_000_000


@dataclass(frozen=True)
class Verdict:
    kind: str
    promised: float
    observed: float | None
    low: float  # each of these bounds holds with probability 1 - LEVEL
    high: float
    photos: int  # that bear on the promise: the decided ones, the true yeses or the true noes
    independent: float  # what those count as, with each group as one
    verdict: str
    # Of all labelled photos, if the observed share stays. None if no number can be foreseen.
    more_photos: int | None


def judge(promise: Promise, share: Share) -> Verdict:
    """A group counts as one photo, however large: a few good days do not vouch for the next."""
    seen, independent = share.estimate(), share.support
    low, high = bounds(seen.value or 0, independent)
    verdict, more = _verdict(promise, low, high), None
    if verdict == NOT_ENOUGH and seen.value is not None:
        needed = _needed(promise, seen.value)
        more = needed and math.ceil(round(len(share.values) * (needed / independent - 1), 6))
    photos = seen.of or 0
    return Verdict(
        promise.kind, promise.value, seen.value, low, high, photos, independent, verdict, more
    )


def bounds(share: float, photos: float) -> tuple[float, float]:
    """Clopper and Pearson's one-sided bounds on a share of independent photos."""
    hits, others = share * photos, (1 - share) * photos
    low = betaincinv(hits, others + 1, LEVEL) if hits else 0
    high = betaincinv(hits + 1, others, 1 - LEVEL) if others else 1
    return float(low), float(high)


def _verdict(promise: Promise, low: float, high: float) -> str:
    if promise.kind == "accuracy":
        holds, is_broken = low >= promise.value, high < promise.value
    else:
        holds, is_broken = high <= promise.value, low > promise.value
    return HOLDS if holds else BROKEN if is_broken else NOT_ENOUGH


def _needed(promise: Promise, share: float) -> int | None:
    """The fewest independent photos that give a verdict at this share."""
    needed = bisect_left(
        range(MOST_NEEDED), True, key=lambda n: _verdict(promise, *bounds(share, n)) != NOT_ENOUGH
    )
    return needed if needed < MOST_NEEDED else None
