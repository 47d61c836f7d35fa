"""From raw outputs to answers, votes and grades."""

import math

import pytest

from scored import Equates, drawn, outcome, score, swap


def test_unparsed_draws_count_against_the_confidence():
    assert outcome(score("sampling", drawn("Yes", *["Hmm"] * 19), "yes")) == (
        "yes",
        0.05,
        True,
        "ok",
    )
    assert outcome(score("sampling", drawn("Hmm"), "yes")) == (None, None, False, "no_answer")


def test_ties_go_to_the_likelier_answer_and_then_to_the_alphabet():
    likelier = [{"text": "No"}, {"text": "Yes", "draw": 1, "logprobs": [-0.5]}]
    assert score("sampling", likelier, "yes")["answer"] == "yes"
    assert score("sampling", drawn("Yes", "No"), "yes")["answer"] == "no"


@pytest.mark.parametrize(
    ("clustering", "confidence"), [("representative", 0.55), ("transitive", 1)]
)
def test_a_vague_answer_bridges_two_others_only_if_asked_to(clustering, confidence):
    draws = drawn(*["left lung"] * 9, *["lung"] * 2, *["right lung"] * 9)
    judge = Equates(("lung", "left lung"), ("lung", "right lung"))
    row = score("sampling", draws, "left lung", judge, clustering=clustering)
    assert (row["answer"], row["confidence"]) == ("left lung", confidence)


def test_only_the_ablation_uses_the_draws_beyond_n():
    row = score("sampling", drawn("no", "no", "yes", "yes", "yes"), "yes", draws=2)
    assert outcome(row) == ("no", 1, False, "ok")
    assert (row["all_draws"], row["all_draws_confidence"], row["all_draws_correct"]) == (
        5,
        0.6,
        True,
    )


@pytest.mark.parametrize(
    ("said", "reference"),
    [("normal", "abnormal"), ("no pneumothorax", "pneumothorax"), ("1.5 cm", "15 cm"), ("", "x")],
)
def test_no_answer_is_correct_by_resembling_the_reference(said, reference):
    assert score("sampling", drawn(said), reference)["correct"] is False


def test_any_reference_may_match_and_equal_strings_skip_the_judge():
    judge = Equates(("chest", "thorax"))
    assert score("sampling", drawn("The Lung."), "chest|lung", judge)["correct"]
    assert not score("sampling", drawn("No"), "yes", judge)["correct"]
    assert judge.seen == []
    assert score("sampling", drawn("thorax"), "lung|chest", judge)["correct"]


def test_two_stage_shows_the_judge_its_first_reply():
    steps = [
        {"text": "The organ shown in the image is the liver."},
        {"text": "Answer: kidney\n80%", "step": "second"},
    ]
    judge = Equates(("organ shown in the image is the liver", "liver"))
    assert outcome(score("two_stage", steps, "liver", judge))[1:] == (0.8, True, "ok")


def test_a_row_without_a_confidence_keeps_its_grade():
    assert outcome(score("vanilla", drawn("Yes"), "yes")) == ("yes", None, True, "no_confidence")


def test_a_forced_confidence_is_marked_and_cannot_change_the_answer():
    forced = {"step": "forced", "reply_prefix": "Yes\nConfidence:", "text": " 90\nAnswer: no"}
    assert outcome(score("vanilla", [{"text": " Yes"}, forced], "yes")) == (
        "yes",
        0.9,
        True,
        "forced",
    )


@pytest.mark.parametrize(
    ("strategy", "reply", "label", "expected"),
    [
        ("vanilla", "Liver\nConfidence level: 60%", "Confidence:", (0.6, True, "ok")),
        ("top_k", "1. Liver (70%)\n2. Lung (30%)", "Probability:", (0.7, True, "ok")),
        ("top_k", "1. Liver\n2. Lung", "Probability:", (None, True, "no_confidence")),
        ("top_k", "Liver", "Probability:", (1, True, "forced")),
    ],
)
def test_forcing_only_fills_a_gap(strategy, reply, label, expected):
    forced = {"step": "forced", "reply_prefix": f"{reply}\n{label}", "text": " 100%"}
    assert outcome(score(strategy, [{"text": reply}, forced], "liver")) == ("liver", *expected)


def test_swap_averages_the_two_orders_probabilities():
    row = swap([math.log(0.45), math.log(0.05)], [math.log(0.3), math.log(0.7)])
    found = [row[name] for name in ("p_yes_yes_first", "p_yes_no_first", "p_yes", "option_mass")]
    assert found == pytest.approx([0.9, 0.3, 0.6, 0.75])
    assert (row["answer"], row["logit_yes"]) == ("yes", pytest.approx(math.log(1.5)))


def test_a_saturated_probability_keeps_its_logit():
    row = swap([-800.0, 0.0], [-800.0, 0.0])
    assert (row["answer"], row["confidence"], row["logit_yes"]) == ("no", 1, pytest.approx(-800))
