"""Conformal sets and position bias, on scores whose right figures are known."""

from string import ascii_uppercase

import numpy as np
import polars as pl
import pytest

import many_models
from specs import statistic
from vlmcal import conformal_sets
from vlmcal.analyses import catalogue
from vlmcal.analyses.conformal import report as conformal_report
from vlmcal.analyses.position_bias import report as position_report
from vlmcal.data.folds import assign_folds
from vlmcal.scores.assembly import CHOICE_SCHEMA

USUAL = {"model": "m", "dataset": "d", "strategy": "swap", "kind": "choice", "wording": "original"}
USUAL |= {"split": None, "image_id": None, "confidence": 0.5, "read_share": 1.0}
USUAL |= dict.fromkeys(CHOICE_SCHEMA)
TEXTS = dict.fromkeys(["split", "image_id"], pl.String)


def scores_of(rows):
    named = [USUAL | {"item_id": str(n), "group": f"g{n}"} | row for n, row in enumerate(rows)]
    return pl.DataFrame(
        named, schema_overrides=TEXTS | dict(CHOICE_SCHEMA), infer_schema_length=None
    )


def weighed(probabilities, label, **columns):
    correct = bool(np.argmax(probabilities) == label)
    row = {"option_probabilities": list(probabilities), "reference": ascii_uppercase[label]}
    return row | {"correct": correct} | columns


def calibrated(random, count, **columns):
    tables = [random.dirichlet(np.ones(random.integers(2, 6))) for _ in range(count)]
    return [weighed(p, random.choice(len(p), p=p), **columns) for p in tables]


def rotated(answers, reference="A", **columns):
    row = {"rotation_answers": list(answers), "reference": reference}
    return row | {"correct": answers[0] == reference} | columns


def conformal(rows, **settings):
    return statistic("conformal", scores_of(rows), resamples=400, **settings)


def position_bias(rows):
    return statistic("position_bias", scores_of(rows), resamples=1000)


def test_each_fold_is_scored_with_the_cut_of_the_other_groups():
    items = calibrated(np.random.default_rng(0), 150)
    rows = [row | {"group": f"g{n // 3}"} for n, row in enumerate(items)]
    frame = conformal(rows, alpha=0.2)
    tables = np.array([row["option_probabilities"] for row in rows], dtype=object)
    labels = np.array([ascii_uppercase.index(row["reference"]) for row in rows])
    fold = assign_folds([row["group"] for row in rows], 5, 42)
    for found in frame.iter_rows(named=True):
        hits = size = 0
        for own in (fold == number for number in range(5)):
            sets = conformal_sets(tables[~own], labels[~own], tables[own], 0.2, found["method"])
            hits, size = hits + sets[np.arange(own.sum()), labels[own]].sum(), size + sets.sum()
        assert (found["coverage"], found["set_size"]) == pytest.approx((hits / 150, size / 150))
        assert found["set_size_low"] < found["set_size"] < found["set_size_high"]
        assert (found["groups"], found["fitted_on"], found["note"]) == (50, "other folds", None)
    assert conformal_report.SHARED_GROUPS in conformal_report.finding(frame).details


def test_copies_within_a_group_do_not_narrow_an_interval():
    items = calibrated(np.random.default_rng(1), 400)
    once = [row | {"group": f"g{n}"} for n, row in enumerate(items)]
    alone, copied = (conformal(once * copies).row(0, named=True) for copies in (1, 9))
    widths = [row["coverage_high"] - row["coverage_low"] for row in (alone, copied)]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_a_test_split_fits_nothing_and_a_shift_is_reported():
    sure, wrong = weighed([0.9, 0.1], 0), weighed([0.9, 0.1], 1)
    rows = [sure | {"split": "dev"}] * 30 + [
        sure | {"split": "test"},
        wrong | {"split": "test"},
    ] * 20
    rows += [wrong | {"split": "train"}] * 7 + [wrong | {"split": "dev", "group": "g30"}] * 9
    frame = conformal(rows)
    assert (
        frame.select("n", "fitted_on", "coverage", "set_size").rows() == [(40, "dev", 0.5, 1)] * 2
    )
    assert frame["note"][0] == (
        "9 items share a group with the test split and are not used; "
        "7 items are in neither dev nor test and are not used"
    )
    assert any("2 of 2 rows" in d and "below" in d for d in conformal_report.finding(frame).details)


def test_data_sets_have_their_own_cuts_and_rows_without_probabilities_none():
    rows = [weighed([0.9, 0.1], 0, dataset="easy"), weighed([0.9, 0.1], 1, dataset="hard")] * 30
    rows += [{"strategy": "sampling", "correct": True}, {"kind": "closed", "correct": True}]
    rows += [{"dataset": "easy", "correct": False, "confidence": None}]
    rows += [weighed([0.9, 0.1], 0, dataset="sealed", reference=None, correct=None)]
    lac = conformal(rows).filter(method="LAC")
    assert lac.select("dataset", "set_size", "single").rows() == [("easy", 1, 1), ("hard", 2, 0)]
    assert "without probabilities" in lac["note"][0]


@pytest.mark.parametrize(
    ("groups", "copies", "note"),
    [
        (1, 50, "two groups or more"),
        (4, 1, "every option; no interval"),
        (8, 20, "too few independent groups to promise a coverage of 90%"),
        (14, 1, "fewer than 15 independent groups"),
    ],
)
def test_too_few_groups_are_named(groups, copies, note):
    frame = conformal([weighed([0.6, 0.4], 0, group=str(n)) for n in range(groups)] * copies)
    assert note in frame["note"][0]
    finding = conformal_report.finding(frame)
    assert "too little data" in finding.headline or note.split("; ")[0] in str(finding.details)


def test_rotations_by_hand():
    # By position, "ABC" picks A three times, "AAC" picks A, C and A, and "BB" picks B and A.
    frame = position_bias([rotated("ABC"), rotated("AAC", "C"), rotated("BB", "B")])
    row = frame.row(0, named=True)
    assert row["changed"] == row["accuracy_first"] == pytest.approx(2 / 3)
    assert row["accuracy_mean"] == pytest.approx((1 / 3 + 1 / 3 + 1) / 3)
    assert row["accuracy_every"] == pytest.approx(1 / 3)
    assert frame["picked"].to_list() == pytest.approx([13 / 18, 1 / 6, 1 / 9])
    assert frame["unbiased"].to_list() == pytest.approx([7 / 18, 7 / 18, 2 / 9])
    assert frame["verdict"].is_null().all()
    assert "fewer than 5 groups" in position_report.finding(frame).details[0]


def test_a_steady_model_has_no_bias_whatever_its_answers_and_numbers_of_options():
    frame = position_bias([rotated("AA"), rotated("AAAAA"), rotated("AAA", "B")] * 20)
    assert frame["difference"].abs().max() < 1e-12
    assert frame["changed"][0] == 0 < frame["changed_high"][0]
    assert "no position was clearly" in position_report.finding(frame).headline


def test_a_model_that_always_takes_one_position_is_found():
    frame = position_bias([rotated("BCDA")] * 30)
    assert frame["verdict"].to_list() == ["avoided", "favoured", "avoided", "avoided"]
    assert frame["p"][1] == pytest.approx(2 * 0.25**30)
    assert "favoured position B, with 100.0%" in position_report.finding(frame).details[0]
    few = position_bias([rotated("BCDA", group=str(n % 10)) for n in range(300)])
    assert set(few["verdict"]) == {"inconclusive"}
    assert (few["difference_low"] < few["difference_high"]).all()
    assert "too little evidence" in position_report.finding(few).headline


@pytest.mark.parametrize(("lean", "least", "most"), [(0, 0, 6), (1, 55, 60)])
def test_noise_is_seldom_called_bias_and_a_lean_nearly_always(lean, least, most):
    random, found = np.random.default_rng(3), 0
    for _ in range(60):
        rows = []
        for group, count in enumerate(random.integers(2, 5, 60)):
            logits = random.normal(size=count) + random.normal(size=(count, count))
            answers = (logits + lean * np.eye(count)).argmax(axis=1)
            rows += [rotated([ascii_uppercase[a] for a in answers], group=str(group))] * 3
        found += position_bias(rows)["verdict"].is_in(position_report.CLEAR).any()
    assert least <= found <= most


@pytest.mark.parametrize("name", ["conformal", "position_bias"])
@pytest.mark.parametrize("models", [1, 26])
def test_tables_figures_and_findings_take_any_number_of_models(name, models):
    random, names = np.random.default_rng(4), many_models.names(models)
    rows = [
        row | {"rotation_answers": ["B"] + ["A"] * (len(row["option_probabilities"]) - 1)}
        for model in names
        for row in calibrated(random, 20, model=model)
    ]
    frame = statistic(name, scores_of(rows), resamples=100)
    shown = catalogue.find("tables", name).call(frame, values={})
    assert {cells[1] for cells in shown.cells()} == set(names)
    assert len(catalogue.function_of(name, "report:finding")(frame).details) <= 7
    figure = many_models.drawn(name, frame, names)
    assert len(figure.axes[0].get_yticklabels()) == models
    assert many_models.faults(figure) == []


@pytest.mark.parametrize("name", ["conformal", "position_bias"])
def test_sealed_choices_leave_nothing_to_report(name):
    rows = [weighed([0.5, 0.5], 0, rotation_answers=["A", "B"], reference=None, correct=None)]
    frame = statistic(name, scores_of([*rows, {"kind": "closed", "correct": True}]))
    assert "too little data" in catalogue.function_of(name, "report:finding")(frame).headline
    assert catalogue.find("tables", name).call(frame, values={}).cells() == []
