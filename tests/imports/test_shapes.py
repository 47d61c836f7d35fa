"""The three shapes of an import give the rows of scores.parquet that a hand calculation does."""

import math

import polars as pl
import pytest
from scipy.special import softmax

from imported import imported_scores, importing, warnings_of, with_dataset, write_rows
from small_models import save_judge
from synthetic import plan_of
from vlmcal.scores.assembly import COLUMNS

FILES = ["out.csv", "out.jsonl", "out.parquet", "out.xlsx"]


def replies(*texts, model="m", item="1", **more):
    return [{"model": model, "id": item, "reply": text} | more for text in texts]


@pytest.mark.parametrize("file", FILES)
def test_confidences_and_verdicts_are_taken_as_they_are(tmp_path, file):
    rows = [
        {"model": "m", "id": "007", "confidence": 0.25, "correct": True, "score_noise": 2.5},
        {"model": "m", "id": "b", "confidence": 1.0, "correct": False, "score_noise": -1.0},
    ]
    scores = imported_scores(importing(tmp_path, rows, file))
    assert scores.columns == [*COLUMNS, "noise"]
    assert scores.select("item_id", "confidence", "correct", "noise").rows() == [
        ("007", 0.25, True, 2.5),
        ("b", 1.0, False, -1.0),
    ]
    shared = scores.select("dataset", "kind", "strategy", "status", "image_id", "read_share")
    assert shared.unique().rows() == [("mine", "unknown", "imported", "ok", None, 1.0)]


@pytest.mark.parametrize("file", FILES)
def test_logits_give_their_softmax_over_each_items_own_options(tmp_path, file):
    logits = [[0.5, 2.0, -1.0], [1000.0, 999.0, None]]
    rows = [
        {"model": "m", "id": n, "reference": "b", "logit_A": a, "logit_B": b, "logit_C": c}
        for n, (a, b, c) in enumerate(logits)
    ]
    scores = imported_scores(importing(tmp_path, rows, file))
    expected = [softmax(logits[0]), softmax(logits[1][:2])]
    for found, wanted in zip(scores["option_probabilities"].to_list(), expected, strict=True):
        assert found == pytest.approx(wanted)
    assert scores["confidence"].to_list() == pytest.approx([own.max() for own in expected])
    assert scores.select("kind", "strategy", "answer", "reference", "correct").rows() == [
        ("choice", "logit", "B", "B", True),
        ("choice", "logit", "A", "B", False),
    ]


def test_an_option_that_is_ruled_out_has_no_probability_and_an_index_may_be_the_reference(tmp_path):
    rows = [{"model": "m", "id": 1, "reference": 0, "logit_A": -math.inf, "logit_B": 0.0}]
    (row,) = imported_scores(importing(tmp_path, rows, "out.jsonl")).to_dicts()
    assert (row["option_probabilities"], row["reference"], row["correct"]) == ([0, 1], "A", False)


def test_without_a_group_the_item_is_the_group_across_models(tmp_path):
    rows = [
        {"model": model, "id": item, "group": group, "confidence": 0.5, "correct": 1}
        for model in "ab"
        for item, group in [("1", None), ("2", "1"), ("3", "1"), ("4", None)]
    ]
    groups = imported_scores(importing(tmp_path, rows)).group_by("group").agg("item_id")
    assert sorted(map(sorted, groups["item_id"].to_list())) == [
        ["1", "1"],
        ["2", "2", "3", "3"],
        ["4", "4"],
    ]


def test_columns_names_the_users_own_columns(tmp_path):
    rows = [{"Net": "m", "QID": 4.0, "p": "85%", "hit": "TRUE", "H": 3, "confidence": "high"}]
    columns = {"model": "Net", "id": "QID", "confidence": "p", "correct": "hit", "score_h": "H"}
    scores = imported_scores(importing(tmp_path, rows, columns=columns, strategy="asked"))
    assert scores.select("model", "item_id", "strategy", "confidence", "correct", "h").rows() == [
        ("m", "4", "asked", 0.85, True, 3.0)
    ]


def test_headers_and_names_may_be_spaced_as_in_a_spreadsheet(tmp_path):
    row = {"Model": "llava\xa0v1.5", "ID": 1, "Reference": "A", "Logit A": 0, "Logit B": 0}
    scores = imported_scores(importing(tmp_path, [row | {"Score Token-Entropy": 2}]))
    assert scores.select("model", "confidence", "token_entropy").rows() == [("llava v1.5", 0.5, 2)]


def test_repeated_replies_vote_and_an_unread_draw_counts_in_the_total(tmp_path):
    rows = [
        *replies("Yes.", "Answer: yes", "No", "Hard to say", reference="Yes"),
        *replies("The Van", "van.", "bus", "van", item="2", reference="lorry", alternatives="van"),
        *replies("(B)", "blue", "C", "C. blue", item="3", reference="B", options="red|green|blue"),
    ]
    scores = imported_scores(importing(tmp_path, rows))
    columns = ["kind", "answer", "confidence", "correct", "read_share", "all_draws", "strategy"]
    assert scores.select(columns).rows() == [
        ("closed", "yes", 0.5, True, 0.75, 4, "sampling"),
        ("open", "van", 0.75, True, 1.0, 4, "sampling"),
        ("choice", "C", 0.75, False, 1.0, 4, "sampling"),
    ]


def test_a_list_of_replies_in_one_cell_is_that_many_draws(tmp_path):
    rows = replies(["yes", "no | not at all", "yes", "yes"], reference=True)
    scores = imported_scores(importing(tmp_path, rows, "out.jsonl"))
    assert scores.select("confidence", "correct", "all_draws").row(0) == (0.75, True, 4)


def test_a_lone_reply_has_the_confidence_that_it_states_and_no_other(tmp_path):
    rows = [
        *replies("Answer: no\nConfidence: 70%", reference="no"),
        *replies("no", item="2", reference="no"),
        *replies("", item="3", reference="no"),
    ]
    scores = imported_scores(importing(tmp_path, rows))
    assert scores.select("strategy", "confidence", "correct", "status").rows() == [
        ("vanilla", 0.7, True, "ok"),
        ("vanilla", None, True, "no_confidence"),
        ("vanilla", None, False, "no_answer"),
    ]


def test_a_lone_reply_among_draws_gets_no_confidence_of_one(tmp_path):
    rows = [*replies("yes", "no", "no", reference="no"), *replies("no", item="2", reference="no")]
    project = importing(tmp_path, rows)
    assert imported_scores(project)["confidence"].to_list() == [pytest.approx(2 / 3), None]
    assert "one draw where others have several" in warnings_of(project)


def test_a_strategy_that_is_named_after_a_prompt_is_read_as_that_prompt_is(tmp_path):
    text = "Guess 1: cat Probability: 60%\nGuess 2: dog Probability: 30%"
    scores = imported_scores(importing(tmp_path, replies(text, reference="cat"), strategy="top_k"))
    assert scores.select("answer", "confidence", "correct").row(0) == ("cat", 0.6, True)


def test_a_reply_may_have_its_confidence_in_a_column(tmp_path):
    rows = replies("The answer is (C).", reference="C", confidence=0.4)
    project = importing(tmp_path, rows)
    assert imported_scores(project).select("kind", "answer", "confidence", "correct").rows() == [
        ("choice", "C", 0.4, True)
    ]
    assert "no 'options'" in warnings_of(project)


def test_rows_take_all_that_the_data_set_of_their_name_knows(tmp_path):
    texts = {"q3": "It is green.", "q1": "No", "q2": "A van"}
    rows = [row for item, text in texts.items() for row in replies(text, item=item)]
    project = importing(tmp_path, rows, study=with_dataset(tmp_path))
    scores, items = imported_scores(project).sort("item_id"), plan_of(project).items["mine"]
    columns = ["item_id", "image_id", "group", "split", "kind", "question", "options"]
    assert scores.select(columns).equals(items.select(columns))
    assert scores.select("answer", "correct").rows() == [
        ("no", False),
        ("a van", True),
        ("B", True),
    ]


def test_several_files_make_one_data_set_and_a_mapping_names_their_models(tmp_path):
    for name, confidence in [("a", 0.1), ("b", 0.9)]:
        write_rows(
            tmp_path / f"runs/{name}.csv", [{"id": 1, "confidence": confidence, "correct": 1}]
        )
    project = importing(tmp_path, path={"Qwen/Qwen2-VL-7B": "runs/a.*", "llava v1.5": "runs/b.csv"})
    assert imported_scores(project).select("model", "confidence").rows() == [
        ("Qwen/Qwen2-VL-7B", 0.1),
        ("llava v1.5", 0.9),
    ]


def test_only_an_open_answer_that_differs_from_its_reference_needs_the_judge(tmp_path):
    study = {"judge": {"id": str(save_judge(tmp_path / "judge") or tmp_path / "judge")}}
    rows = [*replies("The van.", reference="van"), *replies("no", item="2", reference="yes")]
    assert plan_of(importing(tmp_path, rows, study=study)).models.judge is None

    project = importing(tmp_path, [*rows, *replies("bus", item="3", reference="van")], study=study)
    plan = plan_of(project)
    assert (plan.import_rule("mine"), plan.models.embedder) == ("judge_import", None)
    imported_scores(project)
    assert '"computed": 0' not in (plan.folder / "work/imports/mine.prov.json").read_text()
    assert any((plan.site.store / "verdicts").iterdir())


def test_real_logits_give_what_scipy_makes_of_them(tmp_path, real_data):
    file = real_data / "vlm_logits/mmbench_logits.parquet"
    if not file.exists():
        pytest.skip("VLMCAL_DATA has no vlm_logits")
    rows = pl.read_parquet(file)
    rows = rows.filter(pl.col("model").is_in(rows["model"].unique().sort()[:2].to_list()))
    scores = imported_scores(importing(tmp_path, rows, "out.parquet"))
    logits = rows.select("^logit_.*$").to_numpy()
    right = logits.argmax(axis=1) == ["ABCD".index(letter) for letter in rows["reference"]]
    assert scores["correct"].to_list() == right.tolist()
    assert scores["confidence"].to_numpy() == pytest.approx(softmax(logits, axis=1).max(axis=1))
    assert scores["group"].n_unique() == 1176
