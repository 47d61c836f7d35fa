"""Read the confidence that a model states in words. Every pattern runs in linear time."""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from vlmcal.data.answers import normalise, tidy
from vlmcal.strategies.parsers.answers import (
    MOST_STATEMENTS,
    is_supposition,
    plain,
    read_open,
    read_yes_no,
    statements,
)
from vlmcal.strategies.parsers.choice import parse_choice
from vlmcal.strategies.parsers.quantities import NUMBER, is_bare_percentage, read_quantity

# The twelve terms of confidence in Table 6 of the medical paper.
TERMS = {
    "almost certain": 0.95,
    "highly likely": 0.90,
    "very good chance": 0.85,
    "probable": 0.75,
    "likely": 0.70,
    "better than even": 0.60,
    "about even": 0.50,
    "unlikely": 0.30,
    "improbable": 0.20,
    "very good chance not": 0.15,
    "highly unlikely": 0.10,
    "almost certainly not": 0.05,
}
Stated = tuple[str | None, float | None]  # an answer and its confidence
LONGEST_VALUE = 200  # characters read after a label

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
_LABEL = re.compile(
    r"""\b(?P<word>confidence|probability)\b(?:
        (?P<about>[a-z\ '-]{0,50}+(?:\d{1,3}(?:[\ -]|\ to\ )\d{1,3}(?:\ scale)?|\d{1,3})?)
        \ ?(?:[(\[][^()\n]{0,40}[)\]])?["']?\ {0,3}[:=\uff1a]
        | \ [-\u2013\u2014]\ (?=\d)
    )
    | ^\#{0,4}\ ?(?:confidence|probability)\ {0,3}\r?$  # a heading
    | \bP\d:""",
    _FLAGS,
)
_IN_A_SENTENCE = re.compile(
    rf"""\b(?P<word>confidence|probability)\b(?P<about>[a-z\ ]{{0,50}})\b(?:is|of)\ (?:about\ )?
        (?=[\d.])
    | (?<![\w.,~\u2013<>-])(?<!to\ )(?<![-~\u2013]\ )(?<!least\ )(?<!than\ )(?<!over\ )
        (?={NUMBER}\ ?%\ (?:confiden(?:t|ce)|sure|certain|probability)\b(?!\ interval))""",
    _FLAGS,
)
_OF_THE_ANSWER = re.compile(
    r"\b(?:answer|guess|response|correct(?:ness)?|accurate|(?:is|am|being)\ right)\b", _FLAGS
)
_OF_SOMETHING_ELSE = re.compile(
    r"""(?<!scale\ )(?<!out\ )
    \b(?:of|that|for(?!\ this)|it|there|interval|threshold|wrong|incorrect)\b""",
    _FLAGS,
)
_WRONG = re.compile(r"\b(?:wrong|incorrect|not|other|alternative|opposite)\b", _FLAGS)
_SUBJECT_FOLLOWS = re.compile(rf"{NUMBER}\ ?%?(?:\ probability)?(?P<about>\ (?:of|that|for)\b.*)")
_SUBJECT_BEFORE = re.compile(
    r"\n[-\ ]{0,4}(?!(?:my|the|final|overall|estimated|revised|updated|answer)\b)[a-z\ -]+\ \Z",
    _FLAGS,
)
_BREAK = re.compile(r"[.!?]\s|\n")
_BARE = re.compile(rf"{NUMBER} ?%?\.?")
_GUESS = re.compile(r"[-\#\s]{0,5}(?:(?:guess|answer|g)\ ?\d?\ ?[:.)]|\d[.):](?!\d))", _FLAGS)
_NEXT_GUESS = re.compile(r"\ (?=guess\ ?\d\ ?:)", _FLAGS)  # several on one line
_TRAILING = re.compile(
    rf"""(?: \ ?[(\[:,\u2013-]?\ ?(?<![\w.])
            (?P<percent>(?:{NUMBER}(?:\ ?%\ ?[-~\u2013]\ ?|[-~\u2013]))?{NUMBER}\ ?%)
            (?:\ (?:probability|chance))?
        | \ [(\[](?P<fraction>0?\.\d{{1,20}}|1\.0) )[)\]]?\.?$""",
    _FLAGS,
)
_TERM = re.compile(rf"({'|'.join(sorted(TERMS, key=len, reverse=True))})(?! ?[\w/~])")


class Value(NamedTuple):
    """The line after a label that may state the confidence."""

    label: str
    line: str
    start: int = 0


def read_guesses(text: str, options: Sequence[str] = ()) -> Stated:
    """The likeliest of several guesses, with its probability. With `options`, it is a letter.

    Of equals, or of guesses without a probability, the earliest is taken.
    """
    words = plain(text)
    lines = list(filter(str.strip, _NEXT_GUESS.sub("\n", words).splitlines()))
    guesses = _guesses(lines)
    is_ranked = any(written.line for _, written in guesses) or any(map(_GUESS.match, lines))
    if not guesses or (options and not is_ranked):
        answer = parse_choice(text, options) if options else read_open(words)
        return answer, _number(_values(words, "probability"))[0]
    in_percent = any(is_bare_percentage(written.line) for _, written in guesses)
    valued = [
        (guess, read_quantity(written.line, in_percent=in_percent, label=written.label))
        for guess, written in guesses
    ]
    best, probability = max(valued, key=lambda guess: -1 if guess[1] is None else guess[1])
    return parse_choice(best, options) if options else read_open(best), probability


def read_stated(
    text: str,
    *,
    label: str = "confidence",
    reasoned: bool = False,
    in_terms: bool = False,
    options: Sequence[str] = (),
) -> Stated:
    """The answer and the confidence that a reply states. Either is None if it is not stated.

    `label` is the word that the prompt asked for, and `in_terms` reads one of `TERMS`. With
    `options`, the answer is a letter.
    """
    letter = parse_choice(text, options, reasoned=reasoned) if options else None
    text = plain(text)
    answer = letter if options else read_open(text, reasoned=reasoned)
    values = _values(text, label)
    confidence, start = _term(values) if in_terms else _number(values)
    if confidence is not None and _is_revised(text, start, options):
        return answer, None
    last_line = text.rpartition("\n")[2].strip()
    if confidence is None and label == "probability" and _BARE.fullmatch(last_line):
        confidence = read_quantity(last_line)  # asked for a probability alone, it needs no label
    return answer, confidence


def _values(text: str, asked: str) -> list[Value]:
    """What is stated of the answer, and of nothing else: the `asked` word first, then last first.

    A sentence counts only in a reply that has no such label.
    """
    for pattern in (_LABEL, _IN_A_SENTENCE):
        ranked = []
        for found in deque(pattern.finditer(text), MOST_STATEMENTS):
            line = text[found.end() : found.end() + LONGEST_VALUE].strip().partition("\n")[0]
            before = text[max(0, found.start() - LONGEST_VALUE) : found.start()]
            lead = _BREAK.split(before)[-1]
            if _is_of_the_answer(found, line) and (
                found[0][:1].isupper() or not is_supposition(lead)
            ):
                label = lead + found[0] if "scale" in lead.lower() else found[0]
                rank = (found["word"] or asked).lower() == asked, " in " not in found[0]
                ranked.append((rank, found.start(), Value(label, line, found.start())))
        if ranked:
            return [value for *_, value in sorted(ranked, reverse=True)]
    return []


def _is_of_the_answer(found: re.Match[str], line: str) -> bool:
    """False for "probability of a fracture", "fracture probability" and "confidence interval"."""
    about, word = found["about"] or "", (found["word"] or "").lower()
    if found.re is _LABEL:
        before = found.string[max(0, found.start() - 40) : found.start()]
        if _SUBJECT_BEFORE.search(before) and (word != "confidence" or " for " in before):
            return False
        if re.search(r"\((?:yes|no)\)", found[0], re.IGNORECASE):
            return False
    elif "probability" in (word or line.lower()) and (subject := _SUBJECT_FOLLOWS.match(line)):
        about += subject["about"]
    if _OF_THE_ANSWER.search(about):
        return not _WRONG.search(about)
    return not _OF_SOMETHING_ELSE.search(about)


def _number(values: list[Value]) -> tuple[float | None, int]:
    """The first value that holds a digit decides, even if it is a range and so says nothing."""
    for label, line, start in values:
        if any(map(str.isdigit, line)):
            return read_quantity(line, label=label), start
    return None, 0


def _term(values: list[Value]) -> tuple[float | None, int]:
    for _, line, start in values:
        if term := _TERM.match(tidy(line).lstrip("\"'[(<")):
            return TERMS[term[1]], start
    return None, 0


def _is_revised(text: str, start: int, options: Sequence[str]) -> bool:
    """Whether the confidence at `start` was stated for an answer that the reply then replaced."""
    ends = [statement.end for statement in statements(text)]
    if not ends or not ends[0] <= start < ends[-1]:
        return False
    if options:
        return parse_choice(text[:start], options) != parse_choice(text, options)
    earlier, final = (
        read_yes_no(part) or normalise(read_open(part) or "") for part in (text[:start], text)
    )
    return earlier != final


def _guesses(lines: list[str]) -> list[tuple[str, Value]]:
    """Each guess and its probability, both as written. The latter may be on a later line."""
    lines = lines[:MOST_STATEMENTS]
    numbering = [_GUESS.match(line) for line in lines]
    is_numbered = any(numbering)
    guesses: list[tuple[str, Value]] = []
    for line, number in zip(lines, numbering, strict=True):
        words, written = _split_guess(line[number.end() if number else 0 :].strip())
        guess = read_open(words)
        # Other lines are remarks, totals, or headings that end in a colon.
        opens = number if is_numbered else written.line or not (guesses or words.endswith(":"))
        if guess is not None and opens:
            guesses.append((words, written))
        elif guess is None and guesses and not guesses[-1][1].line:
            guesses[-1] = (guesses[-1][0], written)
    return guesses


def _split_guess(line: str) -> tuple[str, Value]:
    if label := _LABEL.search(line) or _IN_A_SENTENCE.search(line):
        words = line[: label.start()].rstrip(" ([,;|\u2013\u2014").removesuffix(" -")
        written = line[label.end() :]
        return words, Value(label[0], written if _is_of_the_answer(label, written) else "")
    if trailing := _TRAILING.search(line):
        return line[: trailing.start()], Value("", trailing["percent"] or trailing["fraction"])
    return line, Value("", "")
