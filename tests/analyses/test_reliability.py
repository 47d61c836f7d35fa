import numpy as np
import pytest
from scipy.stats import beta

from vlmcal.analyses.posthoc.reliability import _bins


def test_a_sparse_bin_joins_its_nearest_neighbour():
    confidence = np.array([0.15] * 10 + [0.75] * 2 + [0.95] * 10)
    correct = np.array([0.0] * 10 + [0] * 2 + [1] * 9 + [0])
    low, high = _bins(correct, confidence, np.arange(22))
    assert (low["items"], low["accuracy"], low["accuracy_low"]) == (10, 0, 0)
    assert (high["items"], high["accuracy"]) == (12, 0.75)
    assert high["confidence"] == pytest.approx(11 / 12)
    assert (high["accuracy_low"], high["accuracy_high"]) == pytest.approx(
        beta(9.5, 3.5).interval(0.95)
    )
