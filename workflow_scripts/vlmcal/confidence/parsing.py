"""Read the answer out of a model's reply. Every pattern runs in linear time."""

import re
from typing import Literal

from vlmcal.data.answers import strip_markup, tidy

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
_OTHER_LABEL = r"""
    \b(?:confidence|probability|reason(?:ing)?|explanation|justification)\b[a-z\ ]{0,50}"?:"""
_LABEL = re.compile(
    rf"""{_OTHER_LABEL}  # consumed, so that "confidence in my answer:" is no answer label
    | (?P<answer>
        \banswer"?\ {{0,3}}(?:is\ {{0,3}})?[:=\uff1a](?!(?<="answer:)")  # not the prompt, quoted
        | ^\#{{0,4}}\ ?(?:final\ )?answer\ {{0,3}}\r?$  # a heading
        | <answer>
    )""",
    _FLAGS,
)
_PHRASE = re.compile(
    r"(?<!that\ the\ )\banswer(?:\ to\ (?:the|this|your)\ question)?\ is\b", _FLAGS
)
_END_OF_ANSWER = re.compile(rf"""</answer> | [("]?{_OTHER_LABEL}""", _FLAGS)
_YES_OR_NO = re.compile(
    r"""[\s\[("'<>\#*_$\u201c-]{0,20}(?:\\boxed\{)?(?:\\text\{)?(yes|no)(?![^\W_]|-\w)
    (?!\s{0,3}(?:/|,?\ or\b|\ and\b|\ nor\b)\s{0,3}(?:yes|no)\b(?!\ \w))  # the prompt's "yes or no"
    (?!(?<=no)\ (?:idea|clue|way\ to|longer|one\ can|answer\b(?!:)|comment)\b)""",
    _FLAGS,
)
_NOUN_FOLLOWS = re.compile(r"\ (?!(?:it|there|the|this|they|i|confidence)\b)\w", _FLAGS)
_LIST_MARKER = re.compile(r"^(?:1[.)]|-) (?=[^\W\d])")
_BOXED = re.compile(r"\$*\\boxed\{(?:\\text\{)?([^{}]*)\}+\$*")


def parse_yes_no(text: str) -> Literal["yes", "no"] | None:
    """The reply's last stated answer, if that is yes or no.

    "No mass is seen" is not an answer: to "Is the scan normal?" it would mean yes.
    """
    text = plain(text)
    phrased = [m.end() for m in _PHRASE.finditer(text) if _YES_OR_NO.match(text, m.end())]
    if starts := _after_labels(text) + phrased:
        found = _YES_OR_NO.match(text, max(starts))
    else:
        found = _YES_OR_NO.fullmatch(tidy(text.rpartition("\n")[2])) or _opening_word(text)
    if found is None:
        return None
    return "yes" if found[1].casefold() == "yes" else "no"


def parse_open(text: str, *, reasoned: bool = False) -> str | None:
    """The line after the reply's last answer label, or else its first line.

    Where the prompt asked for reasoning first, the first of several lines is not an answer.
    """
    text = plain(text)
    starts = _after_labels(text)
    if not starts:
        # Below the first line, "the answer is" may as well begin a remark about the answer.
        searched = text if reasoned else text.partition("\n")[0]
        starts = [match.end() for match in _PHRASE.finditer(searched)]
    if reasoned and not starts and "\n" in _END_OF_ANSWER.split(text, maxsplit=1)[0].strip():
        return None
    line = text[max(starts, default=0) :].strip().partition("\n")[0]
    answer = _END_OF_ANSWER.split(line, maxsplit=1)[0].strip(" ,|\u2013\u2014").removesuffix(" -")
    answer = _LIST_MARKER.sub("", answer)
    boxed = _BOXED.fullmatch(answer.rstrip("."))
    answer = tidy(boxed[1] if boxed else answer)
    return answer if any(character.isalnum() for character in answer) else None


def plain(text: str) -> str:
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    return strip_markup(text).strip()


def _after_labels(text: str) -> list[int]:
    return [match.end() for match in _LABEL.finditer(text) if match["answer"]]


def _opening_word(text: str) -> re.Match[str] | None:
    found = _YES_OR_NO.match(text)
    negates_a_noun = found and found[1].lower() == "no" and _NOUN_FOLLOWS.match(text, found.end())
    return None if negates_a_noun else found
