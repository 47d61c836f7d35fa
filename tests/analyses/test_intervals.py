"""Every kind of interval covers the truth as often as it says, and copies add no evidence."""

from collections import defaultdict
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta, binom

import vlmcal
from chosen import trial_of
from correlated import SETTINGS, answers, copied, decisions, draw_groups
from specs import sliced, statistic
from vlmcal.analyses import deciding
from vlmcal.analyses.calibrating import Calibrating, calibrate
from vlmcal.analyses.few_shots import _placements, _test_gain, whole_groups
from vlmcal.analyses.posthoc.reliability import _bins
from vlmcal.analyses.settings import Deciding
from vlmcal.stats.decisions import Decisions
from vlmcal.stats.groups import join_groups, number_groups

STUDIES = 200
DECIDING, CALIBRATING = sliced(Deciding, **SETTINGS), sliced(Calibrating, **SETTINGS)
DECISION_METRICS = ["auroc", "brier", "aurc", "ece", "accuracy", "coverage@0.8", "accuracy@0.8"]


def medical_intervals(random, group):
    """Each kind's interval and true value. The chances are uniform from 0.25 to 0.85."""
    a, b = (answers(random, group, model=name) for name in "ab")
    row = statistic("overconfidence", a, **SETTINGS).row(0, named=True)
    for name, truth in {"scored_accuracy": 0.55, "confidence": 0.55, "gap": 0}.items():
        yield name, row[f"{name}_low"], row[f"{name}_high"], truth
    for point in statistic("risk_coverage", a, **SETTINGS).to_dicts()[1::8]:
        truth = 0.15 + 0.3 * point["coverage"]
        yield f"risk at {point['coverage']}", point["risk_low"], point["risk_high"], truth
    for test in statistic("comparison", pl.concat([a, b]), **SETTINGS).to_dicts():
        yield f"{test['metric']} compared", test["difference_low"], test["difference_high"], 0
    points = _bins(a["correct"].cast(float).to_numpy(), a["confidence"].to_numpy(), group)
    band = points[len(points) // 2]
    yield "reliability band", band["accuracy_low"], band["accuracy_high"], band["confidence"]


def decision_intervals(random, group, truths):
    rows = decisions(random, group)
    row = deciding.describe(rows, DECISION_METRICS, DECIDING)
    for name, truth in truths.items():
        yield f"yes/no {name}", row[f"{name}_low"], row[f"{name}_high"], truth
    label, logit = (deciding.column(rows, name) for name in ("label", "logit"))
    (own,) = trial_of(label, logit, group).expectations([0.8])
    yield "decider", own["accuracy_low"], own["accuracy_high"], truths["accuracy@0.8"]
    noise = deciding.column(decisions(random, group), "logit")
    gain = _test_gain(rows, np.array([_placements(label, x) for x in (logit, noise)]), DECIDING)
    yield "few-label gain", gain["difference_low"], gain["difference_high"], truths["auroc"] - 0.5


def coverage(groups, studies):
    random, covered = np.random.default_rng(groups), defaultdict(list)
    many = decisions(random, np.arange(400_000))
    whole = Decisions(*(deciding.column(many, name) for name in ("label", "logit")))
    truths = {name: whole.observed(name, 10) for name in DECISION_METRICS} | {"ece": 0}
    for _ in range(studies):
        group = draw_groups(random, groups)
        found = (*medical_intervals(random, group), *decision_intervals(random, group, truths))
        for kind, low, high, truth in found:
            covered[kind].append(low <= truth <= high)
    return {kind: float(np.mean(own)) for kind, own in covered.items()}


@pytest.mark.parametrize("groups", [20, 150])
def test_each_kind_of_interval_covers_at_its_level(groups):
    found = coverage(groups, STUDIES)
    assert len(found) == 22
    least = binom.ppf(0.001, STUDIES, 0.95) / STUDIES  # what chance allows a true 95%
    assert {kind: share for kind, share in found.items() if share < least} == {}
    assert np.median(list(found.values())) < 0.98  # and they are not simply vast


@pytest.fixture(scope="module")
def photos():
    return answers(np.random.default_rng(0), np.arange(120))


def test_copies_in_one_group_leave_the_intervals_as_they_were(photos):
    for analysis in ("overconfidence", "risk_coverage"):
        once, six = (statistic(analysis, copied(photos, n), **SETTINGS) for n in (1, 6))
        ends = pl.col("^.*_(low|high)$")
        assert six.select(ends).to_numpy() == pytest.approx(once.select(ends).to_numpy())


def test_copies_leave_a_band_and_a_deciders_interval_as_they_were():
    correct, group = np.tile([1.0] * 15 + [0] * 5, 6), np.tile(np.arange(20), 6)
    (band,) = _bins(correct, np.full(120, 0.75), group)
    (own,) = trial_of(correct, np.ones(120), group).expectations([0.5])
    for row in (band, own):
        ends = (row["accuracy_low"], row["accuracy_high"])
        assert ends == pytest.approx(beta(15.5, 5.5).interval(0.95))


def test_no_group_spans_two_folds_and_its_name_moves_none(photos):
    rows = copied(photos, 3)
    calibrated = calibrate(rows, None, CALIBRATING)[0]
    assert rows.with_columns(calibrated["fold"]).select("group", "fold").n_unique() == 120
    renamed = calibrate(rows.with_columns(pl.col("group").str.reverse() + "x"), None, CALIBRATING)[
        0
    ]
    assert renamed["fold"].equals(calibrated["fold"])


def test_groups_that_share_an_image_become_one():
    groups, images = ["b", "b", "c", "c", "a", "d"], ["1", "2", "2", "3", "3", "4"]
    assert join_groups(groups, images) == ["a"] * 5 + ["d"]


def test_mcnemar_over_groups_counts_every_way_that_they_could_fall():
    leads = [3, 2, 2, 1, 1, 1, -1, -2, 4]
    a = [lead > 0 for lead in leads for _ in range(abs(lead))]
    groups = np.repeat(np.arange(len(leads)), np.abs(leads))
    totals = np.array(list(product([-1, 1], repeat=len(leads)))) @ leads
    expected = np.mean(np.abs(totals) >= sum(leads))
    assert vlmcal.mcnemar(a, np.logical_not(a), groups) == pytest.approx(expected)
    assert vlmcal.mcnemar([1] * 24, [0] * 24, list("abcd") * 6) == pytest.approx(2 / 2**4)
    with pytest.raises(ValueError, match="lengths differ"):
        vlmcal.mcnemar([1, 0], [0, 1], ["a"])


def test_an_outcome_that_was_never_seen_still_has_room_in_the_interval():
    rows = pl.DataFrame({"label": [1, 0] * 20, "logit": [5.0, -5.0] * 20, "group": range(40)})
    found = deciding.describe_at(rows, 0.9, DECIDING)
    assert found["accuracy_low"] == pytest.approx(beta(40.5, 0.5).ppf(0.025))


def test_a_subset_of_labels_takes_whole_groups():
    group = number_groups(np.tile(np.arange(40), 5))
    taken = whole_groups((group % 2).astype(float), group, 50, np.random.default_rng(0))
    assert sorted(np.bincount(group[taken], minlength=40)) == [0] * 30 + [5] * 10
    assert (group[taken] % 2).sum() == 25


def test_where_each_row_is_a_group_a_subset_is_a_shuffle_of_each_label():
    label, random = (np.arange(40) % 4 == 0).astype(float), np.random.default_rng(1)
    sides = [random.permutation(np.flatnonzero(label == y))[:n] for y, n in ((1, 3), (0, 9))]
    taken = whole_groups(label, np.arange(40)[::-1], 12, np.random.default_rng(1))
    assert taken.tolist() == sorted(np.concatenate(sides))
