"""Every strategy on multiple-choice items, from the items to their scores."""

import math
from string import ascii_uppercase

import pytest

from choices import (
    asks_of,
    choice,
    items_with,
    listed_in,
    scores_of,
    study_with,
    weighing,
    writing,
)
from specs import VERBALIZED
from vlmcal import registry
from vlmcal.errors import InputError
from vlmcal.planning.coverage import check_coverage
from vlmcal.protocol.labels import seal

PETS = ["cat", "dog", "bird"]
CLOSED = {"question": "Which?", "kind": "closed", "references": ["yes"]}
OPEN = {"question": "Which?", "kind": "open", "references": ["dog"]}
EVERY = ["logit", "swap", "sampling", "sampling_cot", *VERBALIZED]


def letter_of(text, request):
    return next(letter for letter, own in listed_in(request.prompt).items() if own == text)


def test_swap_averages_the_rotations_and_logit_reads_the_first():
    # The model likes dogs twice as much as other pets, and the letter A three times as much.
    model = weighing(lambda letter, text: (1 + 2 * (letter == "A")) * (1 + (text == "dog")) / 10)
    rows = scores_of(study_with("logit", "swap"), items_with(choice(PETS, "B")), model)
    logit, swap = rows.to_dicts()
    assert logit["option_probabilities"] == pytest.approx([3 / 6, 2 / 6, 1 / 6])
    assert (logit["answer"], logit["correct"], logit["rotation_answers"]) == ("A", False, None)
    passes = [(3 / 6, 2 / 6, 1 / 6), (1 / 8, 6 / 8, 1 / 8), (1 / 6, 2 / 6, 3 / 6)]
    means = [sum(own) / 3 for own in zip(*passes, strict=True)]
    assert swap["option_probabilities"] == pytest.approx(means)
    assert (swap["answer"], swap["confidence"]) == ("B", pytest.approx(17 / 36))
    assert (swap["rotation_answers"], swap["reference"]) == (["A", "B", "C"], "B")
    assert swap["option_mass"] == pytest.approx((0.6 + 0.8 + 0.6) / 3)
    assert (swap["p_yes"], swap["label"], swap["status"]) == (None, None, "ok")


@pytest.mark.parametrize("count", [2, 11, 26])
def test_a_taste_for_a_letter_shows_in_the_rotations_and_cancels(count):
    model = weighing(lambda letter, _: 0.5 if letter == "B" else 0.01)
    items = items_with(choice([f"thing {n}" for n in range(count)]))
    (row,) = scores_of(study_with("swap"), items, model).to_dicts()
    assert row["rotation_answers"] == [*ascii_uppercase[1:count], "A"]
    assert row["option_probabilities"] == pytest.approx([1 / count] * count)


def test_with_yes_and_no_for_options_swap_is_the_yes_no_readout():
    model = weighing(lambda letter, text: (1 + (letter == "B")) * (0.3 if text == "yes" else 0.1))
    items, study = items_with(CLOSED, choice(["yes", "no"])), study_with("swap")
    assert len({ask.request for ask in asks_of(study, items)}) == 2
    closed, chosen = scores_of(study, items, model).to_dicts()
    p_yes = (3 / 5 + 6 / 7) / 2
    assert [closed["p_yes"], *chosen["option_probabilities"]] == pytest.approx(
        [p_yes, p_yes, 1 - p_yes]
    )
    assert (closed["options"], closed["reference"], closed["rotation_answers"]) == (None,) * 3


def test_one_faint_rotation_is_low_mass():
    def model(request):
        is_faint = listed_in(request.prompt)["A"] == "bird"
        return weighing(lambda *_: 0.003 if is_faint else 0.3)(request)

    rows = scores_of(study_with("logit", "swap"), items_with(choice(PETS)), model)
    assert rows.select("status", "read_share").rows() == [("ok", 1), ("low_mass", 0)]


@pytest.mark.parametrize(("logprob", "status"), [(-9999.0, "low_mass"), (math.nan, "error")])
def test_a_readout_that_weighs_no_option_has_no_answer(logprob, status):
    record = {"option_logprobs": [logprob] * 3}
    rows = scores_of(study_with("swap"), items_with(choice(PETS)), lambda _: record)
    columns = ["answer", "option_probabilities", "correct", "status"]
    assert rows.select(columns).rows() == [(None, None, False, status)]


def knows_the_dog(request):
    if hasattr(request.task, "options"):
        return weighing(lambda _, text: 0.8 if text == "dog" else 0.001)(request)
    letter = letter_of("dog", request)
    text = f"Answer: {letter}\nConfidence: 70%"
    if "Guess 1" in request.prompt:
        text = f"Guess 1: {letter_of('cat', request)}, Probability: 20%\n"
        text += f"Guess 2: {letter}, Probability: 70%"
    elif "Proposed answer" in request.prompt:
        text = "Probability: 70%"
    elif "these terms" in request.prompt:
        text = "Answer: dog\nConfidence: likely"
    elif "Reasoning:" in request.prompt:
        text = f"Reasoning: A cat would purr.\n{text}"
    return writing(lambda *_: text)(request)


def test_items_that_differ_only_in_their_options_stay_apart_under_every_strategy():
    many = [*(f"thing {n}" for n in range(24)), "cat", "dog"]
    lists = [PETS, ["dog", "cat", "bird"], ["cat", "dog"], many]
    items = items_with(*(choice(options, "B") for options in lists))
    study = study_with(*EVERY, hallucination=["radflag"], sampling={"n": 2})
    rows = scores_of(study, items, knows_the_dog)
    expected = list(zip("0123", lists, "BABZ", [True, False, True, False], strict=True))
    for strategy in EVERY:
        own = rows.filter(strategy=strategy)
        assert own.select("item_id", "options", "answer", "correct").rows() == expected, strategy
        assert strategy not in VERBALIZED or own["confidence"].to_list() == [0.7] * 4
    assert (set(rows["status"]), set(rows["radflag"])) == ({"ok"}, {0})


def test_draws_vote_and_cluster_by_their_option_however_it_is_written():
    texts = ["Answer: B", "dog", "B. dog", "Answer: cat", "Answer: a horse"]
    study = study_with(
        "sampling",
        hallucination=["radflag", "semantic_entropy"],
        sampling={"n": 5},
        hallucination_scoring={"clean_draws": 5},
    )
    model = writing(lambda _, draw: texts[draw])
    (row,) = scores_of(study, items_with(choice(PETS, "B")), model).to_dicts()
    assert (row["answer"], row["confidence"], row["correct"]) == ("B", 0.6, True)
    assert (row["read_share"], row["radflag"]) == (0.8, 0.4)
    assert row["semantic_entropy"] == pytest.approx(-0.6 * math.log(0.6) - 0.4 * math.log(0.2))


def test_three_kinds_with_one_question_keep_their_own_answers():
    def text(request, _):
        return "Yes" if "yes or no" in request.prompt else "dog"

    items = items_with(CLOSED, OPEN, choice(PETS, "C"))
    rows = scores_of(study_with("sampling", hallucination=["radflag"]), items, writing(text))
    assert rows.select("kind", "answer", "correct", "all_draws", "radflag").rows() == [
        ("closed", "yes", True, 20, 0),
        ("open", "dog", True, 20, 0),
        ("choice", "B", False, 20, 0),
    ]


def test_a_sealed_choice_shows_neither_its_reference_nor_its_grade():
    items = items_with(
        choice(PETS, "B") | {"split": "dev"}, choice(PETS, "B", "Who?") | {"split": "test"}
    )
    rows = scores_of(study_with("sampling"), seal(items), knows_the_dog)
    assert rows.select("answer", "reference", "correct", "all_draws_correct").rows() == [
        ("B", "B", True, True),
        ("B", None, None, None),
    ]


def prompts_of(study, options=PETS, question="Which?"):
    asks = asks_of(study, items_with(choice(options, question=question)))
    return [ask.request.prompt for ask in asks]


def test_a_prompt_of_ones_own_shows_the_options_after_its_question():
    own = {"sampling": "Q: {question}\nSay {form}.", "choice_form": "a letter"}
    assert prompts_of(study_with("sampling", prompts=own)) == [
        "Q: Which?\nChoices:\nA. cat\nB. dog\nC. bird\nSay a letter."
    ]


@pytest.mark.parametrize(
    ("own", "start"),
    [
        ({}, "Question: Which?"),
        ({"logit": "Mine: {question}"}, "Mine: Which?"),
        ({"logit": "Mine: {question}", "logit_choice": "Pick: {question}"}, "Pick: Which?"),
    ],
)
def test_logit_takes_the_closest_prompt_that_the_study_words(own, start):
    (prompt,) = prompts_of(study_with("logit", prompts=own))
    assert prompt.startswith(f"{start}\nChoices:\nA. cat\n")


def test_logit_costs_nothing_beside_swap_and_both_take_the_letter_prefix():
    asks = asks_of(study_with("logit", "swap"), items_with(choice(PETS)), "Answer:")
    assert (len(asks), len({ask.request for ask in asks})) == (4, 3)
    assert {ask.request.reply_prefix for ask in asks} == {"Answer:"}


def test_options_and_questions_stay_text():
    options = ["{question} {form}", "one\nC. two", "{reply} \\1 {options}"]
    lines = "A. {question} {form}\nB. one\n   C. two\nC. {reply} \\1 {options}"
    study = study_with("logit", "vanilla", "two_stage")
    asks = asks_of(study, items_with(choice(options, question="Is {options} so?")))
    second = next(filter(None, (ask.follow_up("A") for ask in asks)))
    for ask in (*asks, second):
        assert f"Is {{options}} so?\nChoices:\n{lines}" in ask.request.prompt


PLUGINS = """
import vlmcal


@vlmcal.register.strategy("plain")
class Plain(vlmcal.Strategy):
    prompt = "{question}"

    def read(self, replies):
        (reply,) = replies
        return reply.answer, 1 / len(reply.options or "ab")


@vlmcal.register.strategy("two_kinds")
class TwoKinds(vlmcal.Strategy):
    prompt = "{question}"

    def read(self, replies):
        return replies[0].answer, {"closed": 0.9, "open": 0.5}[replies[0].kind]


@vlmcal.register.strategy("as_text")
class AsText(vlmcal.Strategy):
    prompt = "{question}"

    def read(self, replies):
        return replies[0].text, 0.5


@vlmcal.register.strategy("own_requests")
class OwnRequests(Plain):
    def ask(self, question):
        return super().ask(question)


@vlmcal.register.strategy("declared")
class Declared(OwnRequests):
    takes_choices = True


@vlmcal.register.score("two_kinds")
class TwoKindsScore(vlmcal.Score):
    def compute(self, evidence):
        return {"closed": 0.9, "open": 0.5}[evidence.kind]


@vlmcal.register.score("breadth")
class Breadth(vlmcal.Score):
    def compute(self, evidence):
        return len(evidence.options)
"""


@pytest.fixture
def plugins(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGINS)
    registry.load_files(["mine.py"], tmp_path)


@pytest.mark.usefixtures("plugins")
def test_plugins_see_the_options_and_one_with_its_own_requests_must_opt_in(capsys):
    study = study_with("plain", "own_requests", "declared", hallucination=["breadth"])
    items = items_with(choice(PETS, "B"))
    check_coverage(study, "d", items)
    said = capsys.readouterr().err
    assert "get no scores from 'own_requests', which" in said
    assert "takes_choices = True" in said
    rows = scores_of(study, items, knows_the_dog)
    assert rows.select("strategy", "answer", "confidence", "correct", "breadth").rows() == [
        (name, "B", 1 / 3, True, 3) for name in ("plain", "declared")
    ]


@pytest.mark.usefixtures("plugins")
@pytest.mark.parametrize(
    ("strategy", "scores", "said"),
    [
        ("two_kinds", [], "(?s)strategy 'two_kinds'.*choice"),
        ("plain", ["two_kinds"], "(?s)score 'two_kinds'.*choice"),
        ("as_text", [], "a letter from 'A' to 'C'"),
    ],
)
def test_a_plugin_that_knows_no_choice_is_refused_only_where_there_are_some(strategy, scores, said):
    study = study_with(strategy, hallucination=scores)
    check_coverage(study, "d", items_with(CLOSED, OPEN))
    with pytest.raises(InputError, match=said):
        check_coverage(study, "d", items_with(CLOSED, choice(PETS)))


def test_a_score_cannot_take_the_name_of_a_choices_column(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGINS.replace("breadth", "reference"))
    with pytest.raises(InputError, match="already in use"):
        registry.load_files(["mine.py"], tmp_path)


def test_a_released_readout_leaves_choices_out_with_a_word(capsys):
    models = {"m": {"id": "internlm/Intern-Decision-2B"}}
    study, items = study_with("released", models=models), items_with(CLOSED, choice(PETS))
    assert [ask.kind for ask in asks_of(study, items)] == ["closed"]
    check_coverage(study, "d", items)
    assert "multiple-choice items of 'd' get no scores from 'released'" in capsys.readouterr().err
    with pytest.raises(InputError, match="which 'released' cannot take"):
        check_coverage(study, "d", items_with(choice(PETS)))


@pytest.mark.parametrize(
    ("option", "is_named"),
    [
        *((text, True) for text in ("All of the above", "Both A and B", "(A), (B) or (C)")),
        *((text, False) for text in ("None", "Vitamin A and B", "The lamp above", "A cat")),
    ],
)
def test_an_option_that_rotation_would_change_is_named(option, is_named, capsys):
    items = items_with(choice([*PETS, option]))
    check_coverage(study_with("logit"), "d", items)
    assert not capsys.readouterr().err
    check_coverage(study_with("swap"), "d", items)
    assert (f"item 0: {option!r}" in capsys.readouterr().err) == is_named


@pytest.mark.parametrize("strategy", ["sampling_cot", "vanilla_cot"])
def test_reasoning_that_breaks_off_names_no_option(strategy):
    model = writing(lambda *_: "Reasoning:\nA. cat\nIt has whiskers, but it could also")
    rows = scores_of(study_with(strategy), items_with(choice(PETS)), model)
    assert rows.select("answer", "correct", "status").rows() == [(None, False, "no_answer")]


def test_a_forced_confidence_follows_a_choice():
    model = writing(lambda request, _: " 60%" if request.reply_prefix else "Answer: None")
    study = study_with("vanilla", verbalized={"force_confidence": True})
    rows = scores_of(study, items_with(choice(["Two", "None"], "B")), model)
    assert rows.select("answer", "confidence", "status").rows() == [("B", 0.6, "forced")]
