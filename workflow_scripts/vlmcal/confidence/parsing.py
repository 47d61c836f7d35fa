"""Read the answer out of a model's reply. Every pattern runs in linear time."""

import re
from typing import Literal

from vlmcal.data.answers import strip_markup, tidy

_LABEL = re.compile(
    r"""\banswer"?\ {0,3}(?:is\ {0,3})?[:=\uff1a]
    | ^\#{0,4}\ ?(?:final\ )?answer\ {0,3}\r?$   # a heading
    | <answer>""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_PHRASE = re.compile(r"\banswer(?: to (?:the|this|your) question)? (?:is|would be)\b", re.I)
_END_OF_ANSWER = re.compile(
    r"""</answer> | [("]?\b(?:confidence|probability|reasoning|explanation)[a-z ]{0,10}"?:""",
    re.IGNORECASE | re.VERBOSE,
)
_YES_OR_NO = re.compile(
    r"""[\s\[("'<>#*_$\u201c-]{0,20}(?:\\boxed\{)?(?:\\text\{)?(yes|no)(?![^\W_]|-\w)
    (?!\s{0,3}(?:/|,?\ or\b|\ and\b|\ nor\b)\s{0,3}(?:yes|no)\b(?!\ \w))  # the prompt's "yes or no"
    (?!(?<=no)\ (?:idea|clue|way\ to|longer|one\ can|answer\b(?!:)|comment)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_BOXED = re.compile(r"\$*\\boxed\{(?:\\text\{)?([^{}]*)\}+\$*")


def parse_yes_no(text: str) -> Literal["yes", "no"] | None:
    """The reply's last stated answer, if that is yes or no.

    A "no" inside a sentence, as in "there is no mass", is not an answer.
    """
    text = plain(text)
    labelled = [match.end() for match in _LABEL.finditer(text)]
    phrased = [m.end() for m in _PHRASE.finditer(text) if _YES_OR_NO.match(text, m.end())]
    if labelled or phrased:
        found = _YES_OR_NO.match(text, max(labelled + phrased))
    else:
        last_line = tidy(text.rpartition("\n")[2])
        found = _YES_OR_NO.fullmatch(last_line) or _YES_OR_NO.match(text)
    if found is None:
        return None
    return "yes" if found[1].casefold() == "yes" else "no"


def parse_open(text: str, *, reasoned: bool = False) -> str | None:
    """The line after the reply's last answer label, or else its first line.

    Where the prompt asked for reasoning first, the first of several lines is not an answer.
    """
    text = plain(text)
    starts = [m.end() for m in _LABEL.finditer(text)] or [m.end() for m in _PHRASE.finditer(text)]
    if reasoned and not starts and "\n" in _END_OF_ANSWER.split(text, maxsplit=1)[0].strip():
        return None
    line = text[max(starts, default=0) :].strip().partition("\n")[0]
    answer = _END_OF_ANSWER.split(line, maxsplit=1)[0].strip(" ,|")
    boxed = _BOXED.fullmatch(answer.rstrip("."))
    answer = tidy(boxed[1] if boxed else answer)
    return answer if any(character.isalnum() for character in answer) else None


def plain(text: str) -> str:
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    return strip_markup(text).strip()
