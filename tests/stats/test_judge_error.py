"""The estimates from a checked sample, by hand and against other libraries, and their coverage."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from biased_judge import CASES, TRUTH, covers, simulate
from vlmcal.stats.judge_error import Sample, agreement, corrected_accuracy, kappa
from vlmcal.stats.significance import jeffreys_interval

MANY = 10**9


def sample_of(counts, judged=MANY):
    """Counts are of rejected and wrong, rejected but right, accepted but wrong, and the rest."""
    accepted, checked = (np.repeat(own, counts).astype(float) for own in ([0, 0, 1, 1], [0, 1] * 2))
    return Sample(accepted, checked, np.arange(sum(counts)), judged)


def test_the_estimates_are_those_of_a_hand_calculation_and_of_other_libraries():
    sample = sample_of([20, 2, 8, 20])
    assert agreement(sample) == pytest.approx((0.8, *binomtest(40, 50).proportion_ci()))
    assert kappa(sample, 0).value == pytest.approx(
        cohen_kappa_score(sample.accepted, sample.checked)
    )
    graded = np.repeat([1.0, 0.0], [700, 300])
    found = corrected_accuracy(sample_of([20, 2, 8, 20], 500), graded, np.arange(1000))
    assert found.value == pytest.approx(0.7 + 500 / 1000 * (2 - 8) / 50)


def test_a_small_sample_without_an_error_leaves_room_for_errors():
    sample, graded = sample_of([10, 0, 0, 10], 100_000), np.tile([0.0, 1.0], 50_000)
    unseen = 1 - 0.025 ** (1 / 20)
    found = corrected_accuracy(sample, graded, np.arange(100_000))
    assert found == pytest.approx((0.5, 0.5 - unseen, 0.5 + unseen), abs=1e-3)
    assert kappa(sample, 0).low < 0.7


def test_once_every_verdict_is_checked_only_the_items_are_uncertain():
    sample = sample_of([20, 2, 8, 20], 50)
    assert agreement(sample) == pytest.approx((0.8, 0.8, 0.8))
    assert kappa(sample, 0).low == pytest.approx(kappa(sample, 0).high)
    found = corrected_accuracy(sample, sample.accepted, np.arange(50))
    assert found == pytest.approx((22 / 50, *jeffreys_interval(22 / 50, 50)))


def test_many_answers_to_one_item_are_no_more_evidence_than_one():
    once = sample_of([20, 2, 8, 20])
    copied = Sample(*(np.tile(own, 9) for own in (once.accepted, once.checked, once.item)), MANY)
    assert agreement(copied) == pytest.approx(agreement(once))


def test_kappa_is_undefined_where_nobody_ever_said_right():
    assert kappa(sample_of([30, 0, 0, 0]), 0) is None


@pytest.mark.parametrize(
    ("size", "passes", "group", "blank"),
    [(20, 0.12, 1, 0), (100, 0.3, 1, 0), (400, 0.3, 20, 0), (400, 0.3, 1, 36)],
)
def test_the_interval_covers_under_a_lenient_judge(size, passes, group, blank):
    random, groups, covered = np.random.default_rng(0), np.arange(800) // group, []
    for _ in range(400):
        truth = (random.random(800)[groups] < 0.5).astype(float)
        graded = np.maximum(truth, random.random(800)[groups] < passes)
        drawn = random.choice(800, size, replace=False)
        checked = truth[drawn]
        checked[np.flatnonzero(checked != graded[drawn])[:blank]] = np.nan
        found = corrected_accuracy(Sample(graded[drawn], checked, drawn, 800), graded, groups)
        covered.append(found.low <= 0.5 <= found.high)
    assert np.mean(covered) >= 0.93  # two standard errors below 95%


@pytest.mark.parametrize("name", CASES)
def test_a_study_with_a_biased_judge_is_corrected_from_the_draw_to_the_table(name):
    rows = [simulate(CASES[name], seed) for seed in range(15)]
    assert abs(np.mean([row["accuracy"] for row in rows]) - TRUTH) > 0.05
    assert sum(covers(row, "corrected", TRUTH) for row in rows) >= 13
    if not CASES[name].blank:
        assert np.mean([row["corrected"] for row in rows]) == pytest.approx(TRUTH, abs=0.035)
