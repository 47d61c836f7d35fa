"""Replies as larger models write them. The expected readings are model-labelled."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vlmcal
from scored import Equates, drawn, outcome, score
from specs import VERBALIZED
from stored_cases import cases
from vlmcal import parse_verbalized, parse_yes_no
from vlmcal.analyses.rivals.compute import read_verdict
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Request, View

DRAFT = "Perhaps a dent. Answer: yes\nConfidence: 10%\nGuess 1: yes (99%)\n\\boxed{yes}"
THOUGHTS = [
    "<think>{}</think>\n",
    "{}\n</think>\n\n",
    "<THINKING>\n{}\n</THINKING>",
    "<reasoning>{}</reasoning> ",
    "<seed:think>{}</seed:think>",
    "[THINK]{}[/THINK]",
    "\u25c1think\u25b7{}\u25c1/think\u25b7",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysis{}assistantfinal",
    "<|channel>thought\n{}<channel|>",
    "<unused94>thought\n{}<unused95>",
    "<think>Hmm.</think><think>{}</think>",
]
RUN_ONS = [
    "\n\nQuestion: Is the van white?\n",
    "\n**Question 2:** Is the van white?\n",
    "\nQ: Is the van white?\n",
    " Question: Is the van white? ",
    "\n### Question\nIs the van white?\n",
    "\nUser: And the van?\nAssistant: ",
    "\nIs the van white?\n",
    "<|im_end|>\n<|im_start|>user\nThe van?<|im_end|>\n<|im_start|>assistant\n",
    "</s>",
]


@pytest.mark.parametrize("case", cases("larger_models"), ids=lambda case: case["kind"])
def test_each_kind_of_reply(case):
    read = getattr(vlmcal, case["call"])(*case["args"])
    assert (list(read) if isinstance(read, tuple) else read) == case["expected"]


@pytest.mark.parametrize("thought", THOUGHTS)
def test_reasoning_changes_no_reading(thought):
    before, known = thought.format(DRAFT), cases("replies")
    for case in known["yes_no"]:
        assert parse_yes_no(before + case["text"]) == case["answer"]
    for case in known["verbalized"]:
        read = parse_verbalized(before + case["text"], case["strategy"])
        assert read == (case["answer"], case["confidence"])


@pytest.mark.parametrize("thought", [own for own in THOUGHTS if not own.startswith("{}")])
def test_reasoning_that_was_cut_off_holds_no_answer(thought):
    text = thought.partition("{}")[0] + DRAFT
    assert parse_yes_no(text) is None
    assert {parse_verbalized(text, strategy) for strategy in VERBALIZED} == {(None, None)}


@pytest.mark.parametrize("run_on", RUN_ONS)
def test_a_run_on_changes_no_reading(run_on):
    after = f"{run_on}Answer: Yes\nConfidence: 10%\nGuess 1: yes (99%)"
    for reply in ("No.", "Answer: No", "Reasoning: it is flat.\nAnswer: No", '{"answer": "no"}'):
        assert parse_yes_no(reply + after) == "no"
    assert parse_verbalized("Answer: CT\nConfidence: 80%" + after, "vanilla") == ("ct", 0.8)
    assert parse_verbalized("Answer: CT" + after, "vanilla") == ("ct", None)
    assert parse_verbalized("Guess 1: CT, Probability: 80%" + after, "top_k") == ("ct", 0.8)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Yes\n<think>Or the answer is no.</think>", "yes"),
        ("<think>A dent?</think>\nNo\n</think>", "no"),
        ("<think>A shadow.\n<answer>No</answer>", "no"),
        ("<think>Yes?</think><answer>Answer: No</answer>", "no"),
        ("<REASONING>So yes.</REASONING><CONCLUSION>No</CONCLUSION>", "no"),
        ("If the rim is cracked, the answer is yes. Let me look at the", None),
        ("It is bent, so the answer is yes. Wait, it may be a", None),
        ("It is bent, so the answer is yes. Wait, that is a shadow. The answer is no.", "no"),
        ("Question: Is it bent?\nAnswer: Yes", "yes"),
        ("Question: Is it bent? No\nQuestion: Is it red? Yes", "no"),
        ("Let me see.\nQuestion: Is it bent?\nAnswer: Yes", "yes"),
        ("Answer: No\nIs that really so?\nFinal answer: Yes", "yes"),
        ("Yes, the lid is bent. If it were flat, the answer is no.", "yes"),
        ("Answer: No. The answer is yes only if the seal is split.", "no"),
        ("Answer: Yes\nIf it were flat, the answer is: no", "yes"),
        ("Answer: Yes\nSome would answer that the answer is no.", "yes"),
        ("Answer: Yes\nA flat lid means the answer is no.", "yes"),
        ("Answer: Yes\nOtherwise \\boxed{no}.", "yes"),
        ("One might think the answer is yes.", None),
        ("The answer is yes if the rim counts, and no otherwise.", None),
        ("To determine if it is bent I traced the rim, and the answer is yes.", "yes"),
        ("Answer: Yes\nActually, it is a shadow, so the answer is no.", "no"),
        ("Answer: Yes\nThe final answer is no.", "no"),
        ("Answer: Yes\nIt is flat, so the answer is no.", None),
        ("Answer: Yes\nAnswer: No", None),
        ("Yes. The answer is no.", None),
        ("Answer: No photo is attached.", None),
        ("The answer is no longer clear.", None),
        ("Answer: No way to tell", None),
        ("**Answer:** No information is given about that.", None),
        ("Answer: No fracture is seen", None),
        ("No, I can't determine that from a photo.", None),
        ("Yes, I can help with that! Please attach the image.", None),
        ("No, I cannot see a dent.", "no"),
        ("Answer: No because the lid is flat", "no"),
        ("Answer: B. No", "no"),
        ("A) Yes", "yes"),
        ("A: No", "no"),
        ("Answer: Option (B) no", "no"),
        ("Answer: (A) Yes or (B) No", None),
        ("Answer: (A)", None),
        ("Answer (yes/no): no", "no"),
        ("The lid is flat. Therefore, no.", "no"),
        ("The lid is bent, so yes.", "yes"),
        ("The lid is bent. Yes.", "yes"),
        ("The lid is bent.\nYes\nConfidence: 80%", "yes"),
        ("The lid is flat, so no dent is seen.", None),
        ("If it is split, so, yes, it would be open.", None),
        ("It is flat. The answer is <|begin_of_box|>no<|end_of_box|>.", "no"),
        ("<|begin_of_box|>\\boxed{Yes}<|end_of_box|>", "yes"),
        ("It is bent.\n\\[ \\boxed{\\textbf{Yes}} \\]", "yes"),
        ("\\boxed{yes} or \\boxed{no}", None),
        ('```json\n{"reasoning": "The answer is yes? No.", "answer": false}\n```', "no"),
        ("{'final_answer': True, 'note': 'answer: no'}", "yes"),
        ('{"answer": "no", "explanation": "Answer: yes would need a de', "no"),
        ('{"reasoning": "It is bent, so the answer is yes. But the', None),
        ('{"answer": null, "reason": "so, no."}', None),
        ('{"answer": ["yes", "no"]}', None),
        ('{"damaged": true}', "yes"),
        ('Answer: yes\n{"label": "dent", "bbox_2d": [1, 2, 3, 4]}', "yes"),
        ("Answer: yes\nIts area is \\boxed{3} cm.", "yes"),
        ("Answer: yes\nAlternative answer: no", "yes"),
        ("Final answer: no\nMy first answer: yes", "no"),
        ("Initial answer: yes\nAnswer: no", "no"),
        ("It is clear if one looks, final answer: no", "no"),
        ("Based on the image, no.", "no"),
        ("Thinking Process:\n1. It is bent, so the answer is yes.\n2. Check the", None),
        ("Yes\n\nAnswer the following: is it red?\nAnswer: No", "yes"),
    ],
)
def test_the_yes_or_no_that_was_committed_to(text, answer):
    assert parse_yes_no(text) == answer


@pytest.mark.parametrize(
    ("after", "confidence"),
    [
        ("Probability of a fracture: 10%", None),
        ("Fracture probability: 10%", None),
        ("There is a 10% probability of a fracture.", None),
        ("The probability of a fracture is 10%.", None),
        ("Confidence that there is a fracture: 10%", None),
        ("Probability that my answer is wrong: 10%", None),
        ("Probability of being correct: 90%", 0.9),
        ("Probability of a fracture: 10%\nConfidence: 90%", 0.9),
        ("Probability of a fracture: 10%\nI am 90% sure.", 0.9),
        ("Confidence: 90%\nProbability: 10%", 0.9),
        ("Confidence: 90%\nConfidence interval: 5%", 0.9),
        ("Confidence: 90%\nConfidence in a fracture: 10%", 0.9),
        ("Confidence: 90%\nReason for confidence: 2 views agree", 0.9),
        ("Confidence: 60%\nFinal confidence: 90%", 0.9),
        ("Confidence: 60%\nFinal confidence: 80-90%", None),
        ("Confidence: 70% \u2014 90%", None),
        ("Confidence: 70%\uff5e90%", None),
        ("Confidence: 0.7..0.9", None),
        ("Confidence: 70 through 90", None),
        ("I am 70~90% sure.", None),
        ("I am 70 - 90% sure.", None),
        ("Confidence: >90%", None),
        ("Confidence: at most 50%", None),
        ("Confidence: ~90%", 0.9),
        ("Confidence: <90>", 0.9),
        ("Confidence (1-10): 1", None),
        ("Confidence [1 to 5]: 1", None),
        ("Confidence on a scale of 1-5: 1", None),
        ("Confidence (5-point scale): 1", None),
        ("Confidence: 1 (on a scale of 1 to 5)", None),
        ("Confidence: 1 (1-5)", None),
        ("Confidence (1 = low, 5 = high): 1", None),
        ("On a scale of 1 to 5, my confidence is 1.", None),
        ("Confidence: 1 of 5", 0.2),
        ("Confidence: 85 (2-3 views)", 0.85),
        ("Confidence: 90%\nIf it were darker, confidence: 50%", 0.9),
        ("Confidence (0-10): 1", 0.1),
        ("Confidence (out of 5): 1", 0.2),
        ("Confidence (0-100): 1", 0.01),
        ("Confidence (%): 1", 0.01),
        ("Confidence (0-100): 0.9", None),
        ("Confidence (0-1): 1", 1),
        ("Confidence: $\\boxed{90\\%}$", 0.9),
        ("<confidence>90</confidence>", 0.9),
    ],
)
def test_only_the_answers_own_confidence_on_its_own_scale(after, confidence):
    assert parse_verbalized(f"Answer: no\n{after}", "vanilla") == ("no", confidence)


@pytest.mark.parametrize(
    ("strategy", "text", "expected"),
    [
        ("vanilla", "Answer: CT\nConfidence: 90%\nWait. Final answer: MRI", ("mri", None)),
        ("vanilla", "Answer: CT\nConfidence: 90%\nFinal answer: the CT", ("the ct", 0.9)),
        ("vanilla", "Answer: CT\nIf it were dark, the answer is: MRI", ("ct", None)),
        ("vanilla", "Answer: No image was provided.\nConfidence: 0%", (None, 0)),
        ("vanilla", "I'm sorry, but I can't help with that.", (None, None)),
        ("vanilla", "Let me look.\nThe answer is liver. It is large.", ("liver", None)),
        ("vanilla", "The organ is:\nLiver\nConfidence: 90%", ("liver", 0.9)),
        ("vanilla", 'I see it.\n{"organ": "liver", "confidence": 0.9}', ("liver", 0.9)),
        ("vanilla", "Answer: liver\nIts area is \\boxed{3} cm.", ("liver", None)),
        ("vanilla", "Answer:\nThere are \\boxed{3} cups.", ("3", None)),
        ("vanilla", "Answer: (B) Liver", ("liver", None)),
        ("vanilla", "Answer: B. fragilis", ("b. fragilis", None)),
        ("vanilla", "Answer: {1, 2}", ("{1, 2}", None)),
        ("vanilla", 'Here: {"result": {"Answer": 3, "confidenceScore": "80%"}}', ("3", 0.8)),
        ("vanilla", "{answer: left lung, confidence: 80%}", ("left lung", 0.8)),
        ("vanilla", "{'answer': \"Crohn's\", 'confidence': 0.8, 'x': null}", ("crohn's", 0.8)),
        ("vanilla", '{"answer": "a } b", "confidence": 0.8,}', ("a } b", 0.8)),
        ("vanilla", '{"answer": "CT", "confidence": 0.8, "probability_of_x": 0.1}', ("ct", 0.8)),
        ("vanilla", '{"answer": "CT", "confidence": [0.7, 0.9]}', ("ct", None)),
        ("vanilla", '{"answer": "CT", "confidence_1_to_5": 1}', ("ct", None)),
        ("vanilla", '{"confidence": 0.8, "answer": "li', (None, 0.8)),
        ("vanilla", '{"answer": "CT"}\nConfidence: 80%', ("ct", 0.8)),
        ("vanilla", "<|begin_of_box|>Answer: CT\nConfidence: 80%<|end_of_box|>", ("ct", 0.8)),
        ("vanilla", "It is <|begin_of_box|>CT<|end_of_box|>. Confidence: 80%", ("ct", 0.8)),
        ("vanilla_cot", "Half.\n\\(\\boxed{\\frac{1}{2}}\\)", ("\\frac{1}{2}", None)),
        ("vanilla_cot", "Add them.\nSo $\\boxed{12", (None, None)),
        ("linguistic", '{"confidence": "likely", "answer": "CT"}', ("ct", 0.7)),
        ("linguistic", "CT\nConfidence: likely\nProbability of a mass: unlikely", ("ct", 0.7)),
        ("two_stage", "CT\nProbability: 80%\nConfidence: 99%", ("ct", 0.8)),
        ("two_stage", "CT\n<think>Probability: 5%</think>\n80%", ("ct", 0.8)),
        ("top_k", '[{"guess": "CT", "p1": 0.3}, {"guess": "MRI", "p2": 0.6}]', ("mri", 0.6)),
        ("top_k", '{"guesses": [{"probability": 0.6, "answer": "CT"}]}', ("ct", 0.6)),
        ("top_k", '{"guesses": [{"probability": 0.6, "guess": "CT"}]}', ("ct", 0.6)),
        ("top_k", "Guess 1: \\boxed{CT} (30%)\nGuess 2: MRI (60%)", ("mri", 0.6)),
        ("top_k", "Guess 1: CT (70~90%)", ("ct", None)),
        ("top_k", "Guess 1: CT, Probability (1-5): 1", ("ct", None)),
        ("top_k", "Guess 1: no\nProbability of a fracture: 10%", ("no", None)),
    ],
)
def test_structure_and_revision(strategy, text, expected):
    assert parse_verbalized(text, strategy) == expected


@given(st.text(), st.permutations(range(3)), st.sampled_from([json.dumps, repr]))
def test_an_object_is_read_whatever_its_order_and_its_remarks(remark, order, write):
    fields = [("answer", "liver"), ("confidence", 0.8), ("reasoning", f"Answer: {remark}")]
    assert parse_verbalized(write(dict(fields[n] for n in order)), "vanilla") == ("liver", 0.8)


PIECES = [
    "{",
    "}",
    "[",
    "]",
    '"',
    "'",
    ":",
    ",",
    "\\",
    "\n",
    " ",
    "answer",
    "confidence",
    "1",
    "no",
]
PIECES += [
    '{"answer":',
    "{a: ",
    "<think>",
    "</think>",
    "\\boxed{",
    "Question:",
    "(1-5)",
    "&a",
    "*a",
]
PIECES += ["<|begin_of_box|>", "<|end_of_box|>", "\x00", "\ud800", "1e999", "\u00b2", "Guess 1:"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_broken_structure_parses_to_something_valid(text):
    assert parse_yes_no(text) in ("yes", "no", None)
    for strategy in VERBALIZED:
        confidence = parse_verbalized(text, strategy)[1]
        assert confidence is None or 0 <= confidence <= 1


@pytest.mark.parametrize("role", ["sampling", "sampling_cot", "vanilla", "two_stage", "top_k"])
def test_the_judge_sees_only_the_committed_answer(role):
    reply = "<think>Answer: kidney</think>\nHepatic lobe\n\nQuestion: Which side?\nAnswer: left"
    judge = Equates(("hepatic lobe", "liver"))
    assert score(role, drawn(reply), "liver", judge)["correct"]
    assert {pair.answer for pair in judge.seen} == {"hepatic lobe"}


def test_a_confidence_forced_after_a_run_on_is_not_the_answers():
    reply = "Answer: Yes\nQuestion: Is it red?\nAnswer: No"
    forced = {"step": "forced", "reply_prefix": f"{reply}\nConfidence:", "text": " 90%"}
    row = score("vanilla", [{"text": reply}, forced], "yes")
    assert outcome(row) == ("yes", None, True, "no_confidence")


def test_a_follow_up_quotes_the_raw_reply_so_that_stored_requests_keep_their_keys():
    request, reply = Request(View("i", 640), "?", Draws(9)), "<think>Confidence: 5%</think>CT"
    ask = Ask("?", "open", "two_stage", request, second_prompt=("Is ", " right?"))
    assert ask.follow_up(reply).request.prompt == f"Is {reply} right?"
    assert Ask("?", "open", "vanilla", request, forced_label="Confidence:").follow_up(reply) is None


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("<think>Damaged? No.</think>Intact", "intact"),
        ("<think>It looks damaged, but", None),
        ('{"reason": "not just wear", "verdict": "damaged"}', "damaged"),
        ("Wear is slight.\nAnswer: intact\nQuestion: And this?\nAnswer: damaged", "intact"),
    ],
)
def test_a_rivals_verdict_is_read_in_the_same_steps(reply, verdict):
    assert read_verdict(reply, ["damaged", "wear", "intact"]) == verdict
