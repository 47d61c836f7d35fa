import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specs import VERBALIZED
from stored_cases import cases
from vlmcal import parse_verbalized, parse_yes_no
from vlmcal.data.answers import normalise
from vlmcal.strategies.parsers.answers import parse_open
from vlmcal.strategies.parsers.stated import TERMS

REPLIES = cases("replies")
PIECES = ["Answer:", "answer is ", "Confidence:", "Probability: ", "Guess 1:", "yes", "no", " or "]
PIECES += [
    "\n",
    " ",
    "*",
    "(",
    "[",
    "-",
    ".",
    ",",
    "%",
    "/",
    "0",
    "95",
    "likely",
    "\\boxed{",
    "\u0663",
]


@pytest.mark.parametrize("case", REPLIES["yes_no"], ids=lambda case: case["text"])
def test_yes_no_cases(case):
    assert parse_yes_no(case["text"]) == case["answer"]


@pytest.mark.parametrize("case", REPLIES["verbalized"], ids=lambda case: case["text"])
def test_verbalized_cases(case):
    assert parse_verbalized(case["text"], case["strategy"]) == (case["answer"], case["confidence"])


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (" Yes.\r\n", "yes"),
        ("No, there is no effusion.", "no"),
        ("No, no mass is seen", "no"),
        ("Answer:\n\nYes", "yes"),
        ("### Final Answer\nNo", "no"),
        ('{"answer": "yes"}', "yes"),
        ("<answer>no</answer>", "no"),
        ("The final answer is $\\boxed{\\text{Yes}}$", "yes"),
        ("No mass is seen.\nSo the lung is normal.\nYes", "yes"),
        ("Answer: Yes\nThe answer is based on the left lobe.", "yes"),
        ("Answer: Yes\nFinal answer: unclear", None),
        ('Yes\n\nStep 1: write "Answer:" first', "yes"),
        ("Answer: Yes\nIf it were smaller the answer would be no.", "yes"),
        ("Answer: Yes\nConfidence in my answer: 90%", "yes"),
        ("Answer: Yes\nExplanation of answer: no doubt", "yes"),
        ("No it is not", "no"),
        ("No abnormality is seen, so the image is normal.", None),
        ("Answer: yes/no", None),
        ("Answer: [yes or no]", None),
        ("Yes and no.", None),
        ("No idea.", None),
        ("Normal", None),
        ("no-reflow", None),
        ("There is no mass.", None),
    ],
)
def test_yes_no_as_models_write_it(text, answer):
    assert parse_yes_no(text) == answer


@pytest.mark.parametrize(
    ("strategy", "text", "expected"),
    [
        ("vanilla", "Answer: liver, Confidence: 90%", ("liver", 0.9)),
        ("vanilla", "Answer: liver (Confidence: 90%)", ("liver", 0.9)),
        ("vanilla", "Liver.\nConfidence: 80", ("liver", 0.8)),
        ("vanilla", "Answer: liver\r\nConfidence:\r\n100.", ("liver", 1.0)),
        ("vanilla", "Answer: liver\nConfidence: 95,5 %", ("liver", 0.955)),
        ("vanilla", "Answer: liver\nConfidence (0-100%): 9 out of 10", ("liver", 0.9)),
        ("vanilla", "Answer: liver\nConfidence: High (90%)", ("liver", 0.9)),
        ("vanilla", "Answer: liver\nI am 85% confident.", ("liver", 0.85)),
        ("vanilla", "Answer: liver\nConfidence: High, seen in 2 views", ("liver", None)),
        ("vanilla", "Answer: liver\nConfidence: 80-90%", ("liver", None)),
        ("vanilla", "Answer: liver\nConfidence: 0% to 100%", ("liver", None)),
        ("vanilla", "Answer: liver\nConfidence: -5%", ("liver", None)),
        ("vanilla", "Answer: liver\nConfidence: 3/0", ("liver", None)),
        ("vanilla", "Answer: liver\nConfidence: 1.5e-3", ("liver", None)),
        ("vanilla", "Answer: liver\nConfidence: 1000000.5", ("liver", None)),
        ("vanilla", "2\nConfidence: 2", ("2", None)),
        ("vanilla", "Answer: T2*\nConfidence: 50%", ("t2*", 0.5)),
        ("vanilla", '{"answer": "liver", "confidence": 0.9}', ("liver", 0.9)),
        ("vanilla_cot", "Reasoning: it is 50% dark.\nAnswer: CT\nConfidence: 70%", ("ct", 0.7)),
        ("vanilla_cot", "Step 1: look at the image.\nStep 2: it shows", (None, None)),
        (
            "two_stage",
            "The organ shown in the image is the liver.",
            ("the organ shown in the image is the liver", None),
        ),
        ("two_stage", "Liver\n0.85", ("liver", 0.85)),
        ("two_stage", "Answer: 2\nProbability: 40%", ("2", 0.4)),
        ("top_k", "Guess 1: MRI, Probability: 20%\nGuess 2: CT - Probability: 70%", ("ct", 0.7)),
        ("top_k", "Here are three:\n1. MRI (30%)\n2. X-ray - 60%", ("x-ray", 0.6)),
        ("top_k", "G1: MRI\nP1: 0.3\nG2: CT\nP2: 0.6", ("ct", 0.6)),
        ("top_k", "Guess 1: MRI Probability: 20% Guess 2: CT Probability: 70%", ("ct", 0.7)),
        ("top_k", "Guess 1: MRI (Probability: 50%)\nGuess 2: CT (Probability: 50%)", ("mri", 0.5)),
        ("top_k", "1.5 cm\nProbability: 40%", ("1.5 cm", 0.4)),
        ("top_k", "No\n\nThe image does not look normal.\nProbability: 0%", ("no", 0.0)),
        ("top_k", "My guess:\nCT\nProbability: 5%", ("ct", 0.05)),
        ("vanilla", "1. Effusion\n2. Mass\nThe answer is based on the scan.", ("effusion", None)),
        ("vanilla", "No\nConfidence: 95%\nThere is a probability of 5% of a mass.", ("no", 0.95)),
        ("vanilla", "No\nConfidence: 95%\nReason for confidence: it is clear.", ("no", 0.95)),
        ("vanilla", "Answer: Liver\nConfidence in my answer: 90%", ("liver", 0.9)),
        ("vanilla", "### Answer\nLiver\n### Confidence\n90%", ("liver", 0.9)),
        ("vanilla", "Answer: Liver - Confidence percentage: 90%", ("liver", 0.9)),
        ("vanilla", "Liver\nConfidence - 90%", ("liver", 0.9)),
        ("vanilla", "Liver\nConfidence: between 80% and 90%", ("liver", None)),
        ("vanilla", "Liver\nConfidence: 1 (out of 10)", ("liver", 0.1)),
        ("two_stage", "CT\nThe probability that the proposed answer is right is 90%.", ("ct", 0.9)),
        ("two_stage", "CT\nProbability that the answer is right: 90%", ("ct", 0.9)),
        ("top_k", "1. A Probability: 9\n2. B Probability: 90\n3. C Probability: 1", ("b", 0.9)),
        ("top_k", "Guess 1: CT (60%)\nGuess 2: MRI (40%)\nTotal probability: 100%", ("ct", 0.6)),
        ("top_k", "Guess 1: Liver (80% probability)", ("liver", 0.8)),
        ("top_k", "Guess 1: Liver (0.8)", ("liver", 0.8)),
        ("top_k", "Guess 1: Liver 80%", ("liver", 0.8)),
        ("top_k", "Guess 1: MRI\nGuess 2: CT", ("mri", None)),
        ("linguistic", 'Answer: no\nConfidence: "Probable".', ("no", 0.75)),
        ("linguistic", "Answer: no\nConfidence: likely not", ("no", None)),
        ("linguistic", "Answer: no\nConfidence: 90%", ("no", None)),
    ],
)
def test_confidences_as_models_write_them(strategy, text, expected):
    assert parse_verbalized(text, strategy) == expected


@pytest.mark.parametrize(("term", "value"), TERMS.items())
def test_each_term_is_read_whole(term, value):
    assert parse_verbalized(f"Answer: x\nConfidence: {term.upper()}", "linguistic") == ("x", value)


@pytest.mark.parametrize(
    ("one", "other"), [("1.5 cm", "15 cm"), ("-3", "3"), (".5", "5"), ("1-2", "12")]
)
def test_normalising_keeps_points_and_signs(one, other):
    assert normalise(one) != normalise(other)
    assert normalise(f'**"The {one.upper()}."**') == one


def test_misuse_is_a_value_error():
    with pytest.raises(ValueError, match="Did you mean 'vanilla'"):
        parse_verbalized("", "vanila")
    with pytest.raises(ValueError, match="string"):
        parse_yes_no(None)


@settings(max_examples=400)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_reply_parses_to_something_valid(text):
    assert parse_yes_no(text) in ("yes", "no", None)
    for strategy in VERBALIZED:
        answer, confidence = parse_verbalized(text, strategy)
        assert answer is None or answer.strip()
        assert confidence is None or 0 <= confidence <= 1


@given(st.integers(0, 100), st.sampled_from(["liver", "50% stenosis", "1.5 cm", "no"]))
def test_a_reply_in_the_asked_format_is_read_back(percent, answer):
    text = f"Answer: {answer}\nConfidence: {percent}%"
    assert parse_verbalized(text, "punish") == (answer, percent / 100)


@pytest.mark.slow
@pytest.mark.parametrize("piece", PIECES)
def test_a_long_repetition_does_not_hide_the_answer(piece):
    """A pattern that backtracks over the repetition would need many minutes."""
    filler = piece * (300_000 // len(piece))
    for strategy in VERBALIZED:
        parse_verbalized(filler + "x", strategy)
    assert parse_yes_no(f"x{filler}x\nAnswer: yes") == "yes"
    assert parse_open(f"x{filler}x\nAnswer: liver") == "liver"
    assert parse_verbalized(f"x{filler}x\nAnswer: ct\nConfidence: 9%", "vanilla") == ("ct", 0.09)
