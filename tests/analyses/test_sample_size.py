import numpy as np
import pytest
from scipy.stats import binom

from vlmcal.analyses.sample_size.compute import _agreement_counts


@pytest.mark.parametrize("questions", [2, 50])
@pytest.mark.parametrize("chance", [0.05, 0.7, 1.0])
def test_agreement_is_binomial_for_few_and_many_questions(questions, chance):
    counts = _agreement_counts(np.random.default_rng(0), 5, chance, questions, 5000)
    assert set(counts.sum(axis=1)) == {questions}
    assert counts.mean(axis=0) / questions == pytest.approx(
        binom.pmf(range(6), 5, chance), abs=0.015
    )
