"""The short cuts of a resampled metric give what the resampled rows themselves would."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import brier_score_loss, roc_auc_score

from vlmcal.stats.bootstrap import p_value, tail_p_value
from vlmcal.stats.group_tally import GroupTally
from vlmcal.stats.metrics import ace, aurc, ece


@pytest.mark.parametrize("digits", [1, 2, 9])
def test_each_metric_is_that_of_the_repeated_rows(digits):
    random = np.random.default_rng(digits)
    group, confidence = np.arange(300) // 3, random.random(300).round(digits)
    correct = (random.random(300) < confidence).astype(float)
    tally, weights = GroupTally(correct, confidence, group), random.integers(3, size=(4, 100))
    for own in weights:
        rows = [np.repeat(column, own[group]) for column in (correct, confidence)]
        expected = {"accuracy": rows[0].mean(), "ece": ece(*rows), "ace": ace(*rows)}
        expected |= {"auroc": roc_auc_score(*rows), "brier": brier_score_loss(*rows)}
        for name, value in (expected | {"aurc": aurc(*rows)}).items():
            assert tally.metric(name, own[None] * 1.0, 15) == pytest.approx([value], abs=1e-12)


def test_the_risk_of_the_most_confident_share():
    tally = GroupTally(np.array([0.0, 0, 1, 0, 1, 1]), np.arange(6) / 6, np.arange(6))
    risks = tally.risk(np.ones((1, 6)), np.array([1, 2, 3, 5, 6]) / 6)
    assert risks[0] == pytest.approx([0, 0, 1 / 3, 2 / 5, 1 / 2])


@pytest.mark.parametrize("seen", [-5, 4.5, 7])
def test_a_tail_beyond_the_resamples_is_the_normal_one_where_they_are_normal(seen):
    draws = seen + norm.ppf((np.arange(10_000) + 0.5) / 10_000)
    assert tail_p_value(draws, seen, 1e6) == pytest.approx(2 * norm.sf(abs(seen)), rel=0.05)
    assert tail_p_value(draws, seen, 20) > 2 * tail_p_value(draws, seen, 1e6)


def test_a_p_that_the_resamples_can_count_is_not_extrapolated():
    draws = np.r_[-1, np.full(999, 5.0)] + np.linspace(0, 0.1, 1000)
    assert tail_p_value(draws, 5.05, 1000) == p_value(draws) == 4 / 1001
