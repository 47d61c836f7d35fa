"""The percentile bootstrap over whole images, whose questions are not independent."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.tally import Tally

CELLS_AT_ONCE = 1_000_000  # bounds memory: resamples in a block times the widest array
MOST_DRAWS_PER_RESAMPLE = 100
MOST_DENSE_LEVELS = 32  # with so few distinct confidences, a dense product is the faster


class UndefinedError(ValueError):
    pass


class ImageTally:
    """Outcomes summed by image, ready to be tallied under any weighting of the images."""

    def __init__(
        self, correct: Floats, confidence: Floats, image: Integers, images: int | None = None
    ) -> None:
        self._levels, level = np.unique(confidence, return_inverse=True)
        shape = (images or int(image.max()) + 1, len(self._levels))
        count = csr_array((np.ones(len(level)), (image, level)), shape=shape)
        self._sums = hstack([count, csr_array((correct, (image, level)), shape=shape)]).tocsr()
        if len(self._levels) <= MOST_DENSE_LEVELS:
            self._sums = self._sums.toarray()

    def weighted(self, weights: Floats) -> Tally:
        count, hits = np.hsplit(weights @ self._sums, 2)
        return Tally(self._levels, count, hits)


def number_images(image_ids: Sequence[str]) -> Integers:
    return np.unique(np.asarray(image_ids), return_inverse=True)[1].astype(np.int64)


def bootstrap(
    statistic: Callable[[Floats], Floats],
    image: Integers,
    resamples: int,
    seed: int,
    strata: tuple[int, ...] = (),
    needed: list[bool] | None = None,
) -> Floats:
    """The statistic on each resample, one row each.

    `statistic` gets how often each resample (row) drew each image (column). A resample on which
    it is NaN, as AUROC is with one class, is drawn again; `needed` limits that to some columns.
    `strata` cuts the images into runs of these lengths, each of which is resampled by itself.
    """
    images = int(image.max()) + 1
    size = min(resamples, max(1, CELLS_AT_ONCE // len(image)))
    kept: list[Floats] = []
    missing = resamples
    while missing:
        if len(kept) * size >= MOST_DRAWS_PER_RESAMPLE * resamples:
            raise UndefinedError("the statistic is undefined on nearly every resample")
        values = statistic(_weights(strata or (images,), size, seed, len(kept)).astype(np.float64))
        undefined = np.isnan(values.reshape(size, -1)) & (True if needed is None else needed)
        kept.append(values[~undefined.any(axis=1)][:missing])
        missing -= len(kept[-1])
    return np.concatenate(kept)


@lru_cache(maxsize=256)
def _weights(strata: tuple[int, ...], size: int, seed: int, block: int) -> NDArray[np.uint8]:
    """A block of resamples, kept for other tests because drawing costs more than scoring."""
    random, images = np.random.default_rng([seed, block]), sum(strata)
    starts = np.cumsum((0, *strata[:-1]))
    picks = np.hstack(
        [
            start + random.integers(n, size=(size, n))
            for start, n in zip(starts, strata, strict=True)
        ]
    )
    picks += images * np.arange(size)[:, None]
    counts = np.bincount(picks.ravel(), minlength=size * images)
    return counts.astype(np.uint8).reshape(size, images)


def interval(values: Floats) -> Floats:
    """The low and high ends of the 95% interval."""
    return np.percentile(values, [2.5, 97.5], axis=0)


def p_value(differences: Floats) -> float:
    """Two-sided, with zeros counting in both tails."""
    rounded = differences.round(12)  # equal metrics can differ in their last bits
    tail = min(int((rounded <= 0).sum()), int((rounded >= 0).sum()))
    return min(1.0, 2 * (1 + tail) / (len(differences) + 1))
