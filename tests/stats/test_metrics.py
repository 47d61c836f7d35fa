import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, roc_auc_score

import vlmcal
from stored_cases import cases
from vlmcal.stats.bootstrap import UndefinedError, bootstrap, interval, p_value
from vlmcal.stats.calibration_error import calibration_errors
from vlmcal.stats.group_tally import GroupTally

METRICS = ["ece", "ace", "auroc", "aurc", "brier"]
SETTINGS = {"bins": 15, "ace_ties": "share", "simulations": 200, "seed": 1}
confidences = st.sampled_from([0, 0.2, 0.5, 0.75, 1]) | st.floats(0, 1)
answers = st.lists(st.tuples(st.booleans(), confidences), min_size=1, max_size=60).map(
    lambda rows: np.array(rows, dtype=float).T
)


def shared_within_ties(correct, confidence):
    order = np.argsort(confidence)
    return np.array([correct[confidence == c].mean() for c in confidence[order]]), confidence[order]


@pytest.mark.parametrize(
    ("correct", "confidence", "expected"),
    [([1, 0], [0.96, 1.0], 0.48), ([1, 0, 1, 1], [0, 0, 1, 1], 0.25), ([1, 0], [0.5, 0.51], 0.505)],
)
def test_ece_bins_are_closed_above_and_hold_zero(correct, confidence, expected):
    assert vlmcal.ece(correct, confidence, bins=10) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_ace_of_tied_calibrated_answers_is_zero_in_any_order(seed):
    correct = np.random.default_rng(seed).permutation([1] * 90 + [0] * 30)
    assert vlmcal.ace(correct, [0.75] * 120) == pytest.approx(0, abs=1e-12)


@given(answers, st.integers(1, 20))
def test_metrics_follow_their_definitions(rows, bins):
    correct, confidence = rows
    shared, ordered = shared_within_ties(correct, confidence)
    gaps = [abs(part.mean()) for part in np.array_split(ordered - shared, min(bins, len(shared)))]
    risks = np.cumsum(1 - shared[::-1]) / np.arange(1, len(shared) + 1)
    assert vlmcal.ace(correct, confidence, bins) == pytest.approx(np.mean(gaps), abs=1e-9)
    assert vlmcal.aurc(correct, confidence) == pytest.approx(risks.mean(), abs=1e-9)
    if np.ptp(correct):
        assert vlmcal.auroc(correct, confidence) == pytest.approx(
            roc_auc_score(correct, confidence)
        )
        assert vlmcal.brier(correct, confidence) == pytest.approx(
            brier_score_loss(correct, confidence)
        )
    else:
        assert math.isnan(vlmcal.auroc(correct, confidence))


@given(answers)
def test_the_errors_beside_their_floors_are_the_librarys(rows):
    errors = calibration_errors(*rows, **SETTINGS)
    assert errors["ece"] == pytest.approx(vlmcal.ece(*rows), abs=1e-9)
    assert errors["ace"] == pytest.approx(vlmcal.ace(*rows), abs=1e-9)


def test_the_floor_is_the_mean_error_of_a_fair_coin():
    errors = calibration_errors(np.ones(4), np.full(4, 0.5), **SETTINGS | {"simulations": 20_000})
    assert errors["ece_floor"] == pytest.approx(3 / 16, abs=0.005)  # E|K/4 - 1/2|, K ~ B(4, 1/2)


def test_cutting_through_ties_reads_higher():
    correct, confidence = np.array([1.0, 0] * 15), np.full(30, 0.5)
    shared = calibration_errors(correct, confidence, **SETTINGS)
    cut = calibration_errors(correct, confidence, **SETTINGS | {"ace_ties": "cut"})
    assert shared["ace"] == pytest.approx(0)
    assert cut["ace_floor"] == pytest.approx(0.25, abs=0.02)  # bins of two coins
    assert 0.1 < cut["ace"] < 0.4


@pytest.mark.parametrize("name", [*METRICS, "evaluate_calibration"])
@pytest.mark.parametrize(
    ("correct", "confidence", "cause"),
    [
        ([1, 0], [95, 90], "between 0 and 1"),
        ([1, 0], [0.5, math.nan], "NaN"),
        ([1, None], [0.5, 0.5], "missing"),
        ([], [], "empty"),
        ([1, 2], [0.5, 0.5], "0, 1"),
        (["yes", "no"], [0.5, 0.5], "numbers"),
        ([1], [0.5, 0.5], "lengths differ"),
        ([[1, 0]], [[0.5, 0.5]], "flat"),
    ],
)
def test_bad_values_are_refused_by_cause(name, correct, confidence, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(vlmcal, name)(correct, confidence)


@pytest.mark.parametrize("bins", [0, -1, 2.5, True])
def test_bins_must_be_a_count(bins):
    with pytest.raises(ValueError, match="bins"):
        vlmcal.ece([1], [0.5], bins)


@pytest.mark.parametrize("case", cases("statistics")["holm"])
def test_holm_matches_statsmodels(case):
    assert vlmcal.holm(case["p"]) == pytest.approx(case["adjusted"], abs=1e-8)


@pytest.mark.parametrize("case", cases("statistics")["mcnemar"])
def test_mcnemar_matches_statsmodels(case):
    a = [1] * case["only_a_correct"] + [0] * case["only_b_correct"]
    p = vlmcal.mcnemar([*a, 1, 0], [*(1 - x for x in a), 1, 0])
    assert p == pytest.approx(case["p"], abs=1e-8)


@pytest.mark.parametrize("metric", METRICS)
def test_a_weighted_resample_equals_the_rows_repeated(metric):
    random = np.random.default_rng(0)
    image, weights = np.arange(60) % 12, random.integers(0, 3, (6, 12))
    correct, confidence = random.integers(0, 2, 60).astype(float), random.integers(0, 9, 60) / 8
    found = (
        GroupTally(correct, confidence, image).weighted(weights.astype(float)).metric(metric, 15)
    )
    repeated = [(correct.repeat(w[image]), confidence.repeat(w[image])) for w in weights]
    assert found == pytest.approx([getattr(vlmcal, metric)(*rows) for rows in repeated])


def test_resampling_whole_images_keeps_copies_from_narrowing_the_interval():
    correct, image = np.repeat([0.0, 1] * 50, 10), np.repeat(np.arange(100), 10)
    tally = GroupTally(correct, correct, image)
    low, high = interval(bootstrap(lambda w: tally.weighted(w).accuracy(), image, 4000, 0))
    assert (low, high) == pytest.approx((0.40, 0.60), abs=0.011)  # of 100 coins, not 1,000


def test_a_resample_with_one_class_is_drawn_again():
    correct, image = np.array([1.0, 1, 1, 0]), np.arange(4)
    tally = GroupTally(correct, correct, image)
    assert bootstrap(lambda w: tally.weighted(w).auroc(), image, 500, 0).tolist() == [1] * 500
    with pytest.raises(UndefinedError):
        bootstrap(lambda w: np.full(len(w), np.nan), image, 5, 0)


@pytest.mark.parametrize(
    ("differences", "p"), [([1] * 99, 0.02), ([0] * 99, 1), ([-1, 0] + [1] * 97, 0.06)]
)
def test_p_values_count_zeros_in_both_tails(differences, p):
    assert p_value(np.array(differences, dtype=float)) == pytest.approx(p)
