"""Kinds of reply to a multiple-choice question. The expected letters are model-labelled."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmcal import parse_choice
from vlmcal.strategies.parsers.stated import read_guesses, read_stated

COLOURS = ("red", "blue", "green", "yellow")
LIST = "A. red\nB. blue\nC. green\nD. yellow"
WALK = "A. red: the car is darker.\nB. blue: it fits the door.\nC. green: only the grass.\n"
TEN = (*COLOURS, "pink", "black", "white", "brown", "orange", "purple")

# For each list of options, the replies that name each letter, and those that name none.
CASES = {
    COLOURS: {
        "A": [
            *["A", "a", "A.", "(a)", "A: red", "A red car.", "Answer: a", "The answer is a."],
            *["A is correct.", "The answer is A because it is bright.", "A (red)", "A red"],
            "Answer seems to be A.",
            " Answer:a",
            "A. red\n\nWhy the others fail:\nB. blue is the sky.\nC. green is the grass.",
            f"{LIST}\n\nA",
        ],
        "B": [
            *[" B", "b", "B.", "(b)", "[B]", "B)", "B) blue", "B. Blue.", "B: blue", "B - blue"],
            *["**B**", "**B.** blue", "`B`", "_B_", "$B$", '"B"', "<B>", "B blue", "b. blue"],
            *["Option B", "option (b)", "Choice B.", "Option: B", "The letter B", "Answer B"],
            *["Blue", "blue.", "blue (B)", "Blue (option B)", "A blue car.", "It is a blue car"],
            *["Answer: B", "ANSWER:B", "**Answer:** B", "Answer:\n\nB", "### Answer\nB", "Ans: B"],
            *["Answer - B", "Final answer: (B) blue", "Answer: Option B", "Correct option: B"],
            *["The answer is B", "the answer is b", "The answer is: **(B)**", "It's B."],
            *["The best option is B.", "I think it is B.", "I would choose B.", "I'd say B."],
            *["B is the correct answer.", "Option B is correct.", "Probably B", "B, not A."],
            *["B because the red one is a van.", "B. Red is the van.", "B\nB\nB", "B (90%)"],
            *[r"\boxed{B}", r"$\boxed{\text{(B) blue}}$", r"\boxed{\textbf{B}}", r"\( B \)"],
            *["<answer>B</answer>", "<|begin_of_box|>B<|end_of_box|>", "B<end_of_utterance>"],
            *['{"answer": "B"}', '```json\n{"choice": "b", "text": "blue"}\n```', "Antwort: B"],
            *["\uff22", "\uff08\uff22\uff09", "答案\uff1aB", "答案是B。", "故选B。", "选项B正确"],
            *["正确答案为\uff1a**B**", "【答案】B", "A不对\uff0c所以选B", "Assistant: B"],
            '{"reasoning": "A is too dark, C is the grass", "answer": "blue", "confidence": 0.9}',
            '{"answer": {"letter": "B", "text": "blue"}}',
            "<think>The answer is A. No, wait.</think>\nB",
            "It may be A.</think>The car is blue.",
            "Answer: B\nConfidence: 90%",
            "Confidence: 90% Answer: B",
            "B\nConfidence: almost certain",
            "Answer: B\n\nQuestion: What colour is the van?\nAnswer: C",
            "The answer is B. Note that A is a common slip.",
            "The answer is B because a car is there, I think.",
            "Answer: A\nWait, that is the van.\nAnswer: B",
            "The answer is A. Actually, the answer is B.",
            "A. Wait, it is B.",
            "If it were darker the answer would be A. The answer is B.",
            "Answer: B. If it were a van the answer is C.",
            "Answer: The car in the image is blue.",
            "The car is blue. It stands by a tree.",
            "The car is blue, not red.",
            "It is blue rather than green.",
            "The car is blue because the red paint was removed.",
            "Red is wrong. The car is blue.",
            "The van is red and the grass is green. So the car must be blue.",
            "The door has the colour of the sky, which corresponds to option B.",
            "The option is hard to pick.\n\nThe paint is dark.\n\n**B. blue**",
            "The van is red, and the car is like the sky. B",
            "The correct answer to the question about the car is B.",
            "The correct option that describes the car is:\n\nB. blue",
            "What colour is the car?\n" + LIST + "\nAnswer: B",
            f"{LIST}\n\nThe answer is B.",
            f"{LIST}\nB",
            f"{WALK}Therefore, B.",
            f"{WALK}\nThe best choice is (B).",
            f"The answer is B.\n\n{WALK}",
            f"B\n\n{WALK}",
            "A. red - incorrect\nB. blue - correct\nC. green - incorrect",
            "Option A is wrong. Option B is correct. Option C is wrong.",
            "Answer: B. The paint is bright and the",
            "Option A seems right at first, but option B is the better fit.",
            "A. red - No, that is the van.\nB. blue - Yes, this matches.",
            "The row goes red, green, red. The missing colour is blue.",
            "I'm going to go with B on this one.",
            "Answer: B\nA is wrong since the van is red.",
        ],
        "C": ["not A but C", "Not A, but C.", "It is neither A nor B, so C.", "Option C", "c)"],
        None: [
            *["", " ", "?", "E", "(E)", "Answer: E", "E. blue", "purple", "AB", "2", "None"],
            *["A car.", "A car is parked.", "I see a car.", "Answer: A car", "The answer is a"],
            *["A or B", "A, B", "A and C", "A/B", "B (or C)", "(A) (B)", "B or E", "red or blue"],
            *["Answer: A or B", "The answer is either A or B.", "Answer: B, but it could be C"],
            *["Both A and B are correct.", "A is correct. B is correct.", "Red and blue."],
            *["A. blue", "Answer: (B) red", "red (B)", "A: blue", "B\nC", "blue or purple"],
            *["Not B", "It is not blue.", "The answer is not A.", "B is wrong.", "Is it B?", "B?"],
            *["Vitamin C", "Point B is on the left.", "D is the midpoint.", "B-cell", "reddish"],
            *["None of the above", "Answer: None of the above", "Answer: I don't know", "N/A"],
            *[r"\boxed{A} or \boxed{B}", '{"answer": ["A", "B"]}', '{"answer": null}', "Answer:"],
            *["答案是A或B", "不选A", "It is not red, blue or green.", "red-green", "A.M."],
            "I cannot tell whether it is red.",
            "I'm sorry, I can't determine the colour. Blue is common.",
            *["Answer: A C", "A B C D", "A. It is blue."],
            "<think>The answer is B",
            "Answer: A\nAnswer: B",
            "The answer is A. The answer is B.",
            "The answer is B. Wait, it may be",
            "The first circle is red, and the second",
            "Let's look. The first circle is red.",
            "Let us check each option.\nA. red",
            "The van is red. The car is blue.",
            "The van is red, so the answer is purple.",
            "Guess 1: B, Probability: 60%\nGuess 2: A, Probability: 30%",
            '[{"option": "A", "fits": false}, {"option": "B", "fits": false}]',
            LIST,
            WALK,
            f"Answer: {LIST}",
            f"Answer:\n{LIST}",
            "A. red B. blue C. green D. yellow",
            "(A) red, (B) blue",
            "Option A: red. This is incorrect.",
        ],
    },
    TEN: {
        "I": ["I", "(I)", "Answer: I", "I. orange", "The answer is I because it glows."],
        "C": ["I think the answer is C, as I see it.", "I believe it's green."],
        None: ["I don't know.", "Answer: I cannot tell", "I'm unsure", "I see a car."],
    },
    (4, 14, 0.5, -4): {
        "A": [
            "4",
            "4.0",
            "four",
            "Four.",
            "There are 4 cats.",
            "A. 4",
            "Answer: 4 cm",
            "2 + 2 = 4",
        ],
        "B": ["14", "fourteen", "The answer is 14.", "B) 14.00", "14\nConfidence: 4%", "B. 90%"],
        "C": ["0.5", ".5", "0.50", r"\boxed{0.5}", "C\nProbability: 0.5"],
        "D": ["-4", "\u22124", "Answer: -4"],
        None: [
            *["40", "144", "4.5", "1/4", "4 or 14", "4 or 5", "3-4", "4th", "4%", "4,000", "1"],
            *["A. 14", "B. 7", "more than 4", "four hundred", "twenty-four", "4:30", "4^2"],
            "Two and two, so 4. Then we add ten to get",
            "There are 4 rows, so the answer is 16.",
        ],
    },
    (1, 2, 3, 1000): {
        "A": ["1", "one", "There is one cat.", "1."],
        "B": ["2", "B. 2", "The one on the left has two.", "2. There are two cats."],
        "D": ["1,000"],
        None: ["1. Count the cats", "One of them is hidden.", "Step 1: count.", "Option 2"],
    },
    ("135\u00b0", "6 cm", "6 m", r"$\frac{1}{2}$"): {
        "A": ["135", "135 degrees", r"\boxed{135^\circ}"],
        "B": ["6cm", "The length is 6 cm."],
        "D": ["1/2", r"\boxed{\dfrac{1}{2}}"],
        None: ["6", "6 km", "135 cm"],
    },
    ("C", "A", "X", "B"): {
        "A": ["A", "A. C", "(A)", "It is at point C."],
        "B": ["B", "B. A", "Answer: B"],
        "C": ["X", "Answer: X", "C. X"],
        None: ["A. B", "A cell wall.", "The nucleus is B."],
    },
    ("I", "II", "I and II"): {"A": ["I"], "B": ["II", "I think II."], "C": ["I and II"]},
    ("cat", "dog", "A and B", "None of the above"): {
        "A": ["A"],
        "C": ["A and B", "Both A and B", "C. A and B", "The answer is A and B.", "a & b"],
        "D": ["None of the above.", "Answer: none of these", "D) None of the above"],
        None: ["A or B", "A and D", "cat and dog"],
    },
    ("None", "One", "Both"): {
        "A": ["None", "none.", "Answer: None", '{"answer": "None"}'],
        None: ["None of the options fit.", '{"answer": null}'],
    },
    ("blue", "light blue", "blue and white", "a T-shirt"): {
        "A": ["blue", "It is blue."],
        "B": ["Light blue", "light-blue", "The answer is light blue.", "B. light blue"],
        "C": ["It is blue and white."],
        "D": ["A T-shirt", "T-shirt", "It is the t-shirt."],
        None: ["A. light blue", "blue or light blue", "A. T-shirt"],
    },
    ("Yes", "No", "Cannot be determined"): {
        "A": ["Yes, there is no doubt.", "yes", '{"answer": true}', "A. Yes"],
        "B": ["No.", "No, it is flat.", "(B) No. There are no cars.", "Answer: no"],
        "C": ["Cannot be determined", "Answer: cannot be determined.", "It cannot be determined."],
        None: ["No image was provided.", "Answer: No car is seen.", "yes or no", "A. No"],
    },
    ("Yes, it is", "No, it is flat", "No, it is bent"): {
        "A": ["Yes."],
        "C": ["C. No"],
        None: ["No"],
    },
    ("B cells", "E. coli", "Vitamin A", "The answer is unknown"): {
        "A": ["B cells", "Answer: B cells"],
        "B": ["E. coli", "B", "B. E. coli"],
        "C": ["It is vitamin A."],
        "D": ["The answer is unknown.", "D. The answer is unknown"],
    },
    ("AA", "Aa", "same", "same"): {
        "A": ["AA"],
        "B": ["It is Aa."],
        "D": ["D. same"],
        None: ["same"],
    },
    ("+", "-", ">", "{1, 2}"): {"A": ["+"], "B": ["-"], "C": [">", "Answer: >"], "D": ["{1, 2}"]},
    ("猫", "狗", "熊猫"): {
        "B": ["狗", "图中是一只狗。", "不是猫\uff0c是狗。"],
        "C": ["答案是熊猫"],
    },
}


@pytest.mark.parametrize("options", CASES, ids=lambda options: ascii(options[0]))
def test_replies(options):
    misread = {
        reply: (found, letter)
        for letter, replies in CASES[options].items()
        for reply in replies
        if (found := parse_choice(reply, options)) != letter
    }
    assert not misread


def test_every_letter_of_26_is_read_in_each_usual_form():
    options = np.arange(100, 126)
    for letter, number in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", options, strict=True):
        for form in ("{0}", "({0})", "{0}. {1}", "{0}: {1}", "Answer: {0}", "The answer is {1}."):
            assert parse_choice(form.format(letter, number), options) == letter, form


@pytest.mark.parametrize(
    ("reply", "usual", "reasoned"),
    [
        ("B", "B", "B"),
        ("The car is blue.", "B", "B"),
        ("The first circle is red", "A", None),
        ("The van is red. It hides the car.", "A", None),
        ("A. red: the car is darker, so", "A", None),
        ("The van is red. So the car is blue.", "B", "B"),
        ("Reasoning: the van is red.\nAnswer: B", "B", "B"),
    ],
)
def test_reasoning_that_was_asked_for_is_no_answer(reply, usual, reasoned):
    assert parse_choice(reply, COLOURS) == usual
    assert parse_choice(reply, COLOURS, reasoned=True) == reasoned


@pytest.mark.parametrize(
    ("read", "reply", "expected"),
    [
        (read_stated, "Answer: B\nConfidence: 80%\nThe answer is blue.", ("B", 0.8)),
        (read_stated, "Answer: B\nConfidence: 80%\nWait.\nAnswer: A", ("A", None)),
        (read_guesses, "Guess 1: A, Probability: 20%\nGuess 2: blue, Probability: 70%", ("B", 0.7)),
        (
            read_guesses,
            "Guess 1: A van, Probability: 70%\nGuess 2: B, Probability: 9%",
            (None, 0.7),
        ),
        (read_guesses, "Guess 1: None\nProbability: 0.6", ("C", 0.6)),
        (read_guesses, "A: 10%\nB: 90%", ("B", 0.9)),
        (read_guesses, "A. red\nB. blue\nC. None", (None, None)),
    ],
)
def test_a_stated_confidence_belongs_to_a_letter(read, reply, expected):
    assert read(reply, options=("red", "blue", "None")) == expected


PIECES = [*"AaBEI4.:()\n ?-", "Answer:", " or ", "not ", "red", "<think>", "\\boxed{", "}", "so "]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=5), min_size=2, max_size=4),
)
def test_any_text_gives_one_of_the_letters_or_none(reply, options):
    assert parse_choice(reply, options) in [None, *"ABCD"[: len(options)]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, COLOURS, "text must be a string"),
        ("A", "red|blue", "not str"),
        ("A", {"A": "red", "B": "blue"}, "not dict"),
        ("A", None, "not NoneType"),
        ("A", ["red"], "2 to 26"),
        ("A", range(27), "2 to 26"),
        ("A", ["red", "blue", float("nan")], "position 2"),
    ],
)
def test_bad_input_is_named(text, options, message):
    with pytest.raises(ValueError, match=message):
        parse_choice(text, options)


@pytest.mark.parametrize("reply", ["Negative for pneumonia.", "The lungs are free of pneumonia."])
def test_a_finding_that_is_ruled_out_is_not_chosen(reply):
    assert parse_choice(reply, ["Pneumonia", "Pneumothorax", "No abnormality"]) is None
