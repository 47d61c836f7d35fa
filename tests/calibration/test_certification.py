"""The certified threshold keeps its promise, and is worth having."""

import numpy as np
import pytest
from scipy.stats import binomtest

from vlmcal import certified_threshold
from vlmcal.calibration.certification import answers_needed

GRID = np.linspace(0.5, 1, 20_001)


def thresholds(chance, n, runs, target, delta, levels=None):
    """Each run's threshold, and the true accuracy of answering from there."""
    grid = GRID if levels is None else np.linspace(0.5, 1, levels)
    accuracy = np.cumsum(chance(grid)[::-1])[::-1] / np.arange(len(grid), 0, -1)
    for run in range(runs):
        random = np.random.default_rng(run)
        confidence = random.choice(grid, n)
        found = certified_threshold(
            random.random(n) < chance(confidence), confidence, target, delta
        )
        yield found, found and accuracy[np.searchsorted(grid, found)]


@pytest.mark.parametrize(
    ("chance", "n", "levels"),
    [
        (lambda c: c, 500, None),
        (lambda c: c, 5000, None),
        (lambda c: c, 500, 11),
        (lambda c: np.full_like(c, 0.895), 500, None),  # just short of the target everywhere
        (lambda c: np.where(c > 0.95, 0.85, 0.93), 1000, None),  # worst where it is surest
    ],
)
def test_the_guarantee_fails_no_more_often_than_delta_allows(chance, n, levels):
    runs = list(thresholds(chance, n, 600, 0.9, 0.1, levels))
    failures = sum(found is not None and accuracy < 0.9 for found, accuracy in runs)
    assert binomtest(failures, len(runs), 0.1, alternative="greater").pvalue > 0.05


def test_it_keeps_most_of_the_best_thresholds_coverage():
    """Answering from 0.8 is right nine times in ten, and covers 40%."""
    kept = [
        2 * (1 - (found or 1)) / 0.4 for found, _ in thresholds(lambda c: c, 5000, 200, 0.9, 0.1)
    ]
    assert np.median(kept) >= 0.8


def test_by_hand():
    assert answers_needed(0.9, 0.1) == 22  # 0.9 ** 22 is 0.098, and 0.9 ** 21 is 0.109
    confidence = np.linspace(0.99, 0.6, 22)
    assert certified_threshold([1] * 22, confidence, 0.9, 0.1) == 0.6
    assert certified_threshold([1] * 21, confidence[:21], 0.9, 0.1) is None
    assert certified_threshold([1] * 30 + [0] * 30, [0.9] * 60, 0.9, 0.1) is None
    for target, delta in (
        (1, 0.1),
        (0.9, 0),
        (95, 0.1),
        (None, 0.1),
        ("0.9", 0.1),
        (float("nan"), 0.1),
    ):
        with pytest.raises(ValueError, match="strictly between"):
            certified_threshold([1], [1], target, delta)
