"""Read the confidence that a model states in words. Every pattern runs in linear time."""

import re
from decimal import Decimal

from vlmcal.confidence.parsing import parse_open, plain
from vlmcal.confidence.terms import TERMS
from vlmcal.data.answers import tidy
from vlmcal.errors import suggest

STRATEGIES = ("vanilla", "vanilla_cot", "punish", "top_k", "two_stage", "linguistic")

_LABEL = re.compile(
    r"""\b(?:confidence|probability)(?:\ (?:level|score|rating|\d))?
    (?:\ \([^()\n]{0,20}\))?"?\ {0,3}
    (?:[:=\uff1a]|(?:is|of)\b(?=\ {1,3}(?:about\ )?[\d.]))  |  \bP\d:""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBER = r"(?:\d{1,6}(?:[.,]\d{1,20})?|\.\d{1,20})"
_QUANTITY = re.compile(
    rf"""(?P<sign>[-\u2212])?(?<![\w.])(?P<value>(?>{_NUMBER}))(?!\d|e[-+\d])[\])>]?\ ?
    (?P<percent>\\?%|percent|per\ cent)?
    (?P<range>\ ?(?:[-\u2013]|to)\ ?\d)?
    (?:\ ?(?:/|out\ of)\ ?(?P<total>{_NUMBER}))?""",
    re.IGNORECASE | re.VERBOSE,
)
_IN_A_SENTENCE = re.compile(
    rf"(?<![\w.,-]){_NUMBER} ?% (?:confiden(?:t|ce)|sure|certain|probability)\b", re.IGNORECASE
)
_BARE = re.compile(rf"{_NUMBER} ?%?\.?")
_GUESS = re.compile(r"[-#\s]{0,5}(?:(?:guess|answer|g) ?\d? ?[:.)]|\d[.):](?!\d))", re.IGNORECASE)
_NEXT_GUESS = re.compile(r" (?=guess ?\d ?:)", re.IGNORECASE)  # several on one line
_TRAILING = re.compile(rf"[(\[:,\u2013-] ?({_NUMBER} ?%)[)\]]?\.?$")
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
        term = _TERM.match(tidy(_after_label(text) or "").lstrip("\"'[(<"))
        return answer, TERMS[term[1]] if term else None
    return answer, parse_probability(text) if strategy == "two_stage" else _confidence(text)


def parse_probability(text: str) -> float | None:
    """The reply to a prompt that asked for a probability alone, so it needs no label."""
    text = plain(text)
    stated, last_line = _confidence(text), text.rpartition("\n")[2].strip()
    return _quantity(last_line) if stated is None and _BARE.fullmatch(last_line) else stated


def _confidence(text: str) -> float | None:
    line = _after_label(text)
    if line is not None:
        return _quantity(line)
    sentences = _IN_A_SENTENCE.findall(text)
    return _quantity(sentences[-1]) if sentences else None


def _after_label(text: str) -> str | None:
    ends = [match.end() for match in _LABEL.finditer(text)]
    return text[ends[-1] :].strip().partition("\n")[0] if ends else None


def _quantity(line: str) -> float | None:
    """A bare number is a fraction up to 1 and a percentage above 10.

    Between those it could be a mark out of ten, or the answer repeated, so like a range it says
    nothing.
    """
    found = _QUANTITY.search(line)
    if found is None or found["sign"] or found["range"]:
        return None
    # After other words, as in "High, seen in 2 views", a number needs a unit or a decimal point.
    if re.search(r"\w", line[: found.start()]) and not (found["percent"] or found["total"]):
        return _decimal_fraction(found)
    value = Decimal(found["value"].replace(",", "."))
    if 1 < value <= 10 and not (found["percent"] or found["total"]):
        return None
    total = Decimal(100 if found["percent"] or value > 1 else 1)
    if found["total"] and not found["percent"]:
        total = Decimal(found["total"].replace(",", "."))
    return float(value / total) if total > 0 and value <= total else None


def _decimal_fraction(found: re.Match[str]) -> float | None:
    return float(found["value"]) if re.fullmatch(r"0?\.[0-9]+|1\.0+", found["value"]) else None


def _best_guess(text: str) -> tuple[str | None, float | None]:
    """The most probable guess; the earliest of equals, or of those without a probability."""
    guesses: list[tuple[str, float | None]] = []
    latest = None
    for line in _NEXT_GUESS.sub("\n", text).splitlines():
        numbered = _GUESS.match(line)
        words, probability = _split_guess(line[numbered.end() if numbered else 0 :].strip())
        guess = parse_open(words)
        latest = guess or (None if numbered else latest)
        if latest is not None and (probability is not None or (guess and numbered)):
            guesses.append((latest, probability))
    if not guesses:
        return parse_open(text), _confidence(text)
    return max(guesses, key=lambda guess: -1 if guess[1] is None else guess[1])


def _split_guess(line: str) -> tuple[str, float | None]:
    if label := _LABEL.search(line):
        words = line[: label.start()].rstrip(" ([,;|\u2013\u2014").removesuffix(" -")
        return words, _quantity(line[label.end() :])
    if trailing := _TRAILING.search(line):
        return line[: trailing.start()], _quantity(trailing[1])
    return line, None
