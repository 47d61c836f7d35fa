"""Check that parsing time grows linearly, on replies made to provoke backtracking."""

import sys
import time

from vlmcal import parse_choice, parse_verbalized, parse_yes_no
from vlmcal.strategies.verbalized import Verbalized

PIECES = ["Answer:", "answer is ", "Confidence:", "probability is ", "Guess 1:", "yes or ", "1."]
PIECES += ["\n", " ", "*", "(", "-", "%", "9", "$", "\\boxed{", "5% "]
PIECES += [
    "<think>",
    "</think>",
    "<think><answer>",
    "<|im_end|>",
    "\nQuestion:",
    "\nIs it ",
    "\nYes",
]
PIECES += ["{a:", '{"a":1}', '{"a":"', "{'a':[", "<|begin_of_box|>", "\\boxed{1}", "<answer>"]
PIECES += ["the answer is no. ", "Answer: yes\nAnswer: no\n", "so, yes. ", "Confidence (1-5): 1\n"]
PIECES += [
    "A",
    "A ",
    "(A) ",
    "A or ",
    "A. red\nB. 4\n",
    "not red, ",
    "B is correct. ",
    "4,000",
    "so ",
]
PIECES += [
    "light ",
    "best option ",
    "answer to ",
    "Option ",
    "\\text{",
    "\u7b54\u6848\u662f",
    "Q:",
    "each ",
]
OPTIONS = ["red", "4", "light light blue", "A and B", *"abcdefghijklmnopqrstuv"]
MOST_GROWTH = 20  # for ten times the length; quadratic growth would be 100


def seconds(reply: str) -> float:
    started = time.process_time()
    parse_yes_no(reply)
    parse_choice(reply, OPTIONS)
    parse_choice(f"{reply} is red.", OPTIONS)  # a finished reply is also read as prose
    for strategy in Verbalized.__subclasses__():
        parse_verbalized(reply, strategy.name)
    return time.process_time() - started


def main() -> None:
    growths = []
    for piece in PIECES:
        short, long = (seconds(f"x{piece * (size // len(piece))}x") for size in (20_000, 200_000))
        growths.append(long / short)
        print(f"{piece!r:28} 200 kB, all parsers: {long:5.2f} s, {growths[-1]:4.1f} times 20 kB")
    sys.exit(0 if max(growths) <= MOST_GROWTH else "parsing is not linear")


if __name__ == "__main__":
    main()
