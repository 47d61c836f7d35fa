"""Read the confidence that a model states in words. Every pattern runs in linear time."""

import re
from collections.abc import Iterator

from vlmcal.confidence.parsing import parse_open, plain
from vlmcal.confidence.quantities import NUMBER, is_bare_percentage, read_quantity
from vlmcal.confidence.terms import TERMS
from vlmcal.data.answers import tidy
from vlmcal.errors import suggest

STRATEGIES = ("vanilla", "vanilla_cot", "punish", "top_k", "two_stage", "linguistic")
LONGEST_VALUE = 200  # characters read after a label

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
_LABEL = re.compile(
    r"""\b(?:confidence|probability)\b(?:
        [a-z\ ]{0,50}\d?(?:\([^()\n]{0,20}\))?"?\ {0,3}[:=\uff1a]
        | \ [-\u2013\u2014]\ (?=\d)
    )
    | ^\#{0,4}\ ?(?:confidence|probability)\ {0,3}\r?$  # a heading
    | \bP\d:""",
    _FLAGS,
)
_IN_A_SENTENCE = re.compile(
    rf"""\b(?:confidence|probability)\b[a-z\ ]{{0,50}}\b(?:is|of)\ (?:about\ )?(?=[\d.])
    | (?<![\w.,-])(?<!to\ )(?={NUMBER}\ ?%\ (?:confiden(?:t|ce)|sure|certain|probability)\b)""",
    _FLAGS,
)
_BARE = re.compile(rf"{NUMBER} ?%?\.?")
_GUESS = re.compile(r"[-\#\s]{0,5}(?:(?:guess|answer|g)\ ?\d?\ ?[:.)]|\d[.):](?!\d))", _FLAGS)
_NEXT_GUESS = re.compile(r"\ (?=guess\ ?\d\ ?:)", _FLAGS)  # several on one line
_TRAILING = re.compile(
    rf"""(?: \ ?[(\[:,\u2013-]?\ ?(?<![\w.])(?P<percent>{NUMBER}\ ?%)(?:\ (?:probability|chance))?
        | \ [(\[](?P<fraction>0?\.\d{{1,20}}|1\.0) )[)\]]?\.?$""",
    _FLAGS,
)
_TERM = re.compile(rf"({'|'.join(sorted(TERMS, key=len, reverse=True))})(?! ?[\w/])")


def parse_verbalized(text: str, strategy: str) -> tuple[str | None, float | None]:
    """The answer and the confidence that a reply states; None for either that it does not.

    For `two_stage`, pass either reply alone, or both with a line break between them.
    """
    if strategy not in STRATEGIES:
        raise ValueError(f"unknown strategy {strategy!r}. {suggest(str(strategy), STRATEGIES)}")
    text = plain(text)
    if strategy == "top_k":
        return _best_guess(text)
    answer = parse_open(text, reasoned=strategy == "vanilla_cot")
    if strategy == "linguistic":
        terms = (_TERM.match(tidy(line).lstrip("\"'[(<")) for line in _after(_LABEL, text))
        return answer, next((TERMS[term[1]] for term in terms if term), None)
    confidence, last_line = _confidence(text), text.rpartition("\n")[2].strip()
    if confidence is None and strategy == "two_stage" and _BARE.fullmatch(last_line):
        confidence = read_quantity(last_line)  # asked for a probability alone, it needs no label
    return answer, confidence


def _confidence(text: str) -> float | None:
    """The last labelled value. A sentence counts only in a reply that has no label."""
    lines = _after(_LABEL if _LABEL.search(text) else _IN_A_SENTENCE, text)
    return next((value for value in map(read_quantity, lines) if value is not None), None)


def _after(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    """The line that follows each match, last first."""
    for end in reversed([match.end() for match in pattern.finditer(text)]):
        yield text[end : end + LONGEST_VALUE].strip().partition("\n")[0]


def _best_guess(text: str) -> tuple[str | None, float | None]:
    """The most probable guess; the earliest of equals, or of those without a probability."""
    guesses = _guesses(_NEXT_GUESS.sub("\n", text).splitlines())
    if not guesses:
        return parse_open(text), _confidence(text)
    in_percent = any(is_bare_percentage(written) for _, written in guesses)
    valued = [(guess, read_quantity(written, in_percent=in_percent)) for guess, written in guesses]
    return max(valued, key=lambda guess: -1 if guess[1] is None else guess[1])


def _guesses(lines: list[str]) -> list[tuple[str, str]]:
    """Each guess with its probability as written, which may be on a later line."""
    numbering = [_GUESS.match(line) for line in lines]
    is_numbered = any(numbering)
    guesses: list[tuple[str, str]] = []
    for line, number in zip(lines, numbering, strict=True):
        words, written = _split_guess(line[number.end() if number else 0 :].strip())
        guess = parse_open(words)
        # Other lines are remarks, totals, or headings that end in a colon.
        opens = number if is_numbered else written or not (guesses or words.endswith(":"))
        if guess is not None and opens:
            guesses.append((guess, written))
        elif guess is None and guesses and not guesses[-1][1]:
            guesses[-1] = (guesses[-1][0], written)
    return guesses


def _split_guess(line: str) -> tuple[str, str]:
    if label := _LABEL.search(line) or _IN_A_SENTENCE.search(line):
        words = line[: label.start()].rstrip(" ([,;|\u2013\u2014").removesuffix(" -")
        return words, line[label.end() :]
    if trailing := _TRAILING.search(line):
        return line[: trailing.start()], trailing["percent"] or trailing["fraction"]
    return line, ""
