"""A faulty import gets a message that names the cause and the rows."""

import math

import pytest

from imported import imported_scores, importing, warnings_of, with_dataset, write_rows
from synthetic import plan_of, stand_in_model
from vlmcal.errors import InputError


def verdicts(*changes):
    usual = {"model": "m", "confidence": 0.5, "correct": "yes"}
    return [usual | {"id": f"q{n}"} | change for n, change in enumerate(changes, 1)]


def logits(*changes):
    usual = {"model": "m", "reference": "A", "logit_A": 2.0, "logit_B": 0.0, "logit_C": 0.0}
    return [usual | {"id": f"q{n}"} | change for n, change in enumerate(changes, 1)]


def draws(column, values):
    """Two items, each with a yes and a no that differ in this column too."""
    return [
        {"model": "m", "id": item, "reply": reply, "reference": "no", column: value}
        for item in ("q1", "q2")
        for reply, value in zip(("yes", "no"), values, strict=True)
    ]


def refusal(project):
    with pytest.raises(InputError) as refused:
        plan_of(project)
    return str(refused.value)


FAULTS = {
    "percent": (verdicts({}, {"confidence": 85.0}), "percentages", "line 3: 85"),
    "log-probability": (verdicts({"confidence": -0.1}), "log-probabilities", "line 2"),
    "words": (verdicts({"confidence": "high"}), "must be a finite number", "line 2: 'high'"),
    "repeated id": (verdicts({}, {"id": "q1"}), "is repeated", "line 2 and out.csv, line 3"),
    "repeated logits": (logits({}, {"id": "q1"}), "is repeated", "'q1'"),
    "no id": (verdicts({}, {"id": None}), "no id", "line 3"),
    "no model": (verdicts({}, {"model": None}), "name no model", "line 3"),
    "two lines": (verdicts({"model": "a\nb"}), "one line", "'a\\nb'"),
    "partial credit": (verdicts({"correct": "0.3"}), "true or false", "line 2: '0.3'"),
    "split": (verdicts({"split": "mini"}), "train, dev or test", "'mini'"),
    "NaN logit": (logits({}, {"logit_B": math.nan}), "lack a logit", "line 3"),
    "infinite logit": (logits({"logit_B": math.inf}), "finite number", "line 2"),
    "beyond the options": (logits({}, {"reference": "D"}), "answers", "line 3"),
    "no reference": (logits({}, {"reference": None}), "no 'reference'", "line 3"),
    "two references": (
        logits({}, {"model": "n", "id": "q1", "reference": "B"}),
        "differ in their references",
        "'B' at out.csv, line 3",
    ),
    "two groups": (
        verdicts({"group": "x"}, {"model": "n", "id": "q1", "group": "y"}),
        "differ in their group",
        "line 3",
    ),
    "NaN score": (verdicts({"score_h": 1.0}, {"score_h": math.nan}), "no 'score_h'", "line 3"),
    "score's name": (verdicts({"score_correct": 1}), "cannot have that name", "score_mine"),
    "no shape": ([{"model": "m", "id": 1, "conf": 1}], "needs the columns", "'conf'"),
    "no id column": ([{"model": "m", "qid": 1, "reply": "x"}], "no column named 'id'", "'columns'"),
    "no model column": ([{"id": 1, "reply": "x"}], "no column named 'model'", "out.csv"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_table_is_refused_by_cause_and_row(tmp_path, fault):
    rows, cause, where = FAULTS[fault]
    message = refusal(importing(tmp_path, rows))
    assert all(words in message for words in ("imports.mine", cause, where)), message


def test_a_missing_confidence_is_named_and_still_counts_in_accuracy(tmp_path):
    project = importing(tmp_path, verdicts({}, {"confidence": math.nan}), "out.parquet")
    assert "no confidence" in warnings_of(project)
    assert "out.parquet, row 2" in warnings_of(project)
    assert imported_scores(project).select("correct", "status").row(1) == (True, "no_confidence")


def test_models_with_different_items_are_warned_of_and_keep_all_their_rows(tmp_path, capsys):
    project = importing(tmp_path, [*verdicts({}, {}, {}), *verdicts({"model": "n"})])
    assert imported_scores(project)["model"].to_list() == ["m", "m", "m", "n"]
    said = capsys.readouterr().err
    assert "all share 1 of 3" in said
    assert "n, imported: lacks 2, such as the ids 'q2' (out.csv, line 3)" in said


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (verdicts({}, {"model": "M", "id": "q1"}), "'m' and 'M' differ only in case"),
        (logits({}, {"model": "n", "id": "q1", "logit_C": None}), "line 3: 2 of 3"),
        (logits({"confidence": 0.5, "correct": 1}), "and not by 'confidence', 'correct'"),
        ([{"model": "m", "id": 1, "reply": "no", "reference": "no"}] * 2, "simply copied"),
        (logits({"logit_A": 0.9, "logit_B": 0.1}), "Give their logarithms"),
        (draws("correct", [1, 0]), "read by its replies, and not by 'correct'"),
        (draws("language", ["en", "de"]), "count as draws, though they differ in 'language'"),
        (verdicts(*[{"dataset": "pope"}, {"dataset": "mme"}] * 2), "in 'dataset' are pooled"),
    ],
)
def test_what_may_be_a_slip_is_warned_of(tmp_path, rows, words):
    assert words in warnings_of(importing(tmp_path, rows))


@pytest.mark.parametrize("column", ["dataset", "prompt"])
def test_rows_of_two_data_sets_or_prompts_do_not_pass_for_draws(tmp_path, column):
    rows = draws(column, ["a", "b"])
    assert f"differ in '{column}', so they are not draws" in refusal(importing(tmp_path, rows))
    scores = imported_scores(importing(tmp_path, rows, columns={"strategy": column}))
    assert scores["strategy"].to_list() == ["a", "a", "b", "b"]


@pytest.mark.parametrize("column", ["draw", "seed", "run"])
def test_numbered_draws_get_no_warning(tmp_path, column):
    assert not warnings_of(importing(tmp_path, draws(column, [1, 2])))


def test_an_import_counts_the_items_of_all_its_models(tmp_path):
    project = importing(tmp_path, verdicts({}, {"model": "n"}))
    assert plan_of(project).imports["mine"].items == 2


def test_a_sound_table_gets_no_warning(tmp_path):
    assert not warnings_of(importing(tmp_path, logits({}, {"model": "n", "id": "q1"})))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (verdicts({}, {"id": "q9"}), ["join no item", "line 3: id 'q9'", "'q1'"]),
        (verdicts({"reference": "no"}), ["disagree", "line 2: id 'q1' has 'no' here, 'yes' there"]),
        (logits({"id": "q3"}), ["disagree", "'A' here, 'B' there"]),
        (logits({"id": "q3", "reference": "B", "logit_C": None}), ["lack the logit", "line 2"]),
        (verdicts({"question": "What is it?"}), ["another item", "line 2: id 'q1'"]),
        (logits({"reference": None}), ["has no options", "line 2"]),
        (verdicts({"id": "q3", "options": "green|red|blue"}), ["their order", "line 2"]),
    ],
)
def test_rows_that_do_not_fit_their_data_set_are_refused(tmp_path, rows, words):
    message = refusal(importing(tmp_path, rows, study=with_dataset(tmp_path)))
    assert all(own in message for own in words), message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"question": "Is it blue?"}, "questions differ from the data set's"),
        ({"question": "Answer briefly.\nis it  red?"}, None),
        ({"answer": "No."}, "contradict the data set's reference"),
        ({"answer": "Yes."}, None),
    ],
)
def test_rows_that_may_mean_other_items_are_warned_of(tmp_path, change, words):
    said = warnings_of(importing(tmp_path, verdicts(change, {}, {}), study=with_dataset(tmp_path)))
    assert words in said if words else not said


def test_rows_outside_a_data_sets_sample_are_left_out_and_named(tmp_path):
    project = importing(tmp_path, verdicts({}, {}, {}), study=with_dataset(tmp_path, max_images=2))
    kept = set(plan_of(project).items["mine"]["item_id"])
    assert set(imported_scores(project)["item_id"]) == kept
    (left_out,) = {"q1", "q2", "q3"} - kept
    assert "left out" in warnings_of(project)
    assert f"id '{left_out}'" in warnings_of(project)


def test_an_imported_model_cannot_have_the_name_of_a_local_one(tmp_path):
    stand_in_model(tmp_path / "weights")
    study = with_dataset(tmp_path) | {"models": {"m": {"id": "weights"}}}
    assert "'m' of out.csv has the name" in refusal(importing(tmp_path, verdicts({}), study=study))


@pytest.mark.parametrize(
    ("keys", "study", "words"),
    [
        ({"path": "nowhere.csv"}, {}, "no file at"),
        ({"models": {"mm": {"size": "7B"}}}, {}, "Did you mean 'm'?"),
        ({"columns": {"conf": "confidence"}}, {}, "ours: theirs"),
        ({"columns": {"group": "scene"}}, {}, "no column named 'scene'"),
        ({}, {"hallucination": ["vase"]}, "score_NAME"),
        ({}, {"calibration": {"hac_scores": ["h"]}}, "no import has a column 'score_h'"),
        ({}, {"calibration": {"headline": "hac_platt"}}, "score_NAME"),
        ({}, {"datasets": {"other": {"path": "items.csv"}}}, "no model answers it"),
        ({}, {"analyses": ["hac"]}, "needs a hallucination score"),
    ],
)
def test_keys_that_do_not_fit_the_import_are_refused(tmp_path, keys, study, words):
    assert words in refusal(importing(tmp_path, verdicts({}), study=study, **keys))


def test_a_file_that_changes_after_planning_is_not_read(tmp_path):
    project = importing(tmp_path, verdicts({}))
    plan = plan_of(project)
    write_rows(tmp_path / "out.csv", verdicts({"correct": "no"}))
    with pytest.raises(InputError, match="changed after this run began"):
        imported_scores(project, plan=plan)
