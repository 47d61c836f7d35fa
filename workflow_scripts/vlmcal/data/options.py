"""The options of multiple-choice questions, and which of them an answer names."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import takewhile
from string import ascii_uppercase

from vlmcal.data.answers import kind_of, normalise
from vlmcal.data.cells import listed
from vlmcal.data.entries import Entry
from vlmcal.data.tables import Row, cell_text
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say

LETTERS = ascii_uppercase
PRINTED_GAP = "nan"  # an empty cell that pandas has turned into text
CIRCULAR_STEP = 10**6  # VLMEvalKit adds it to the index of each copy with rotated options
Options = Sequence[str]
_LETTER = re.compile(r"[(\[]?([A-Za-z])(?:[)\].:]+\s*(.*))?", re.DOTALL)
_LETTERED = re.compile(r"\(?([A-Za-z])(?:[.:]\s+|\)[.:]?\s*)(\S.*)", re.DOTALL)
_WHOLE = re.compile(r"(\d{1,2})(?:[.,]0+)?")  # pandas writes 2.0 in a column with gaps
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d\d?)?")
_WITHHELD = {"", "?", "-1", "-1.0", "hidden", "n/a", "nan", "null"}


def _by_letter(answer: str, options: Options) -> list[int]:
    """A letter may be followed by its own option's text, as in "B. cat"."""
    found = _LETTER.fullmatch(answer)
    if not found or (position := LETTERS.index(found[1].upper())) >= len(options):
        return []
    return [position] if not found[2] or position in _by_text(found[2], options) else []


def _by_text(answer: str, options: Options) -> list[int]:
    """The strictest comparison that finds any decides, since "Co" and "CO" may both be offered."""
    for form in (str, normalise, _as_decimal):
        wanted = form(answer)
        if wanted and (found := [n for n, option in enumerate(options) if form(option) == wanted]):
            return found
    return []


def _as_decimal(text: str) -> str:
    return str(Decimal(text).as_integer_ratio()) if _DECIMAL.fullmatch(text[:100]) else ""


def _by_index(answer: str, options: Options, first: int = 0) -> list[int]:
    found = _WHOLE.fullmatch(answer)
    return [int(found[1]) - first] if found and 0 <= int(found[1]) - first < len(options) else []


READINGS: dict[str, Callable[[str, Options], list[int]]] = {
    "letter": _by_letter,
    "text": _by_text,
    "index": _by_index,
    "index_from_1": lambda answer, options: _by_index(answer, options, first=1),
}
_GUESSED = ("letter", "text", "index")
_MEANS = {
    "letter": "letter",
    "text": "text",
    "index": "index from 0",
    "index_from_1": "index from 1",
}


def options_of(row: Row, columns: Sequence[str] | None = None) -> tuple[str, ...]:
    """From one cell that lists them, or else from a cell for each. `columns` names those cells."""
    columns = option_columns(list(row)) if columns is None else columns
    if len(columns) == 1 or ("options" in columns[:1] and row["options"]):
        cell = row[columns[0]]
        parts = _keyed(cell) or listed(cell)
        options = [part.strip() for part in (cell.split("|") if parts is None else parts)]
        gaps = ["", PRINTED_GAP] if cell == PRINTED_GAP else [""]
    else:
        options, gaps = [row[own] for own in columns if own != "options"], ["", PRINTED_GAP]
    while options and options[-1] in gaps:
        options.pop()
    return tuple(options)


def _keyed(cell: str) -> tuple[str, ...] | None:
    """The options in a struct such as {A: x, B: y}, or ARC's {text: [x, y], label: [A, B]}."""
    if not cell.startswith("{"):
        return None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, AttributeError, RecursionError):
            given = parse(cell)
            if given.keys() == {"text", "label"}:
                given = dict(zip(given["label"], given["text"], strict=True))
            by_letter = {key.upper(): cell_text(text) for key, text in given.items()}
            if sorted(by_letter) == list(LETTERS[: len(given)]):
                return tuple(by_letter[letter] for letter in sorted(by_letter))
    return None


def option_columns(header: Sequence[str], prefixes: Sequence[str] = ("",)) -> list[str]:
    """The column `options`, and the columns A, B and so on after the first prefix that has them."""
    series = (
        [*takewhile(header.__contains__, (own + letter for letter in LETTERS.lower()))]
        for own in prefixes
    )
    return ["options"] * ("options" in header) + next((own for own in series if len(own) > 1), [])


def are_unrelated(offered: Sequence[tuple[str, Options]]) -> bool:
    """Whether what lies beside these answers is only named like options, and is a note, say."""
    if any(read(*pair) for pair in offered for read in READINGS.values()):
        return False
    any_closed = any(kind_of(answer) == "closed" for answer, _ in offered)
    return any_closed or all(len(options) < 2 for _, options in offered)


def with_letters(entries: list[Entry], reading: str | None) -> list[Entry]:
    """The entries, with the right option's letter as the answer of each that has options.

    `reading` says how the answers are written. Without it, all of them together must show that.
    """
    entries = _without_own_letters(entries)
    choices = [entry for entry in entries if entry.options]
    if not choices:
        if reading:
            raise InputError(
                "'answers' is set, but no question has options. Name their column, as in "
                "'columns: {options: choices}', or remove 'answers'."
            )
        return entries
    if problems := [f"{e.place}: {problem}" for e in choices if (problem := _problem_of(e))]:
        raise InputError(f"correct these rows:{bullets(problems)}")
    positions = iter(_right_positions(choices, reading))
    if repeating := [e.place for e in choices if len(set(e.options)) < len(e.options)]:
        say(
            "warning: these questions offer one option twice. Only the answer's own letter counts "
            f"as correct:{bullets(repeating)}"
        )
    return [
        replace(e, answer=LETTERS[next(positions)], options=tuple(e.options)) if e.options else e
        for e in entries
    ]


def _without_own_letters(entries: list[Entry]) -> list[Entry]:
    """A prompt gives options their letters. Only if all have one is it no "B. subtilis"."""
    bare = {n: _bare(entry.options) for n, entry in enumerate(entries) if entry.options}
    lettered = [entries[n].place for n, options in bare.items() if options]
    if not lettered:
        return entries
    if len(lettered) < len(bare):
        say(
            "warning: these options begin with their own letters, which models will see beside "
            f"the prompt's. If they are no part of the text, remove them:{bullets(lettered)}"
        )
        return entries
    say(f"note: {lettered[0]}: all options begin with their own letters, which are taken off")
    stripped = list(entries)
    for n, options in bare.items():
        answer = dict(zip(entries[n].options, options, strict=True)).get(entries[n].answer)
        stripped[n] = replace(entries[n], options=options, answer=answer or entries[n].answer)
    return stripped


def _bare(options: Options) -> tuple[str, ...]:
    """The options without their letters, or none unless each begins with its own."""
    found = [own for own in map(_LETTERED.fullmatch, options) if own]
    in_order = "".join(own[1] for own in found).upper() == LETTERS[: len(options)]
    return tuple(own[2] for own in found) if in_order and len(found) == len(options) else ()


def warn_of_lost_options(entries: Sequence[Entry]) -> None:
    """Answers that are nearly all letters mean options that no column was found for."""
    others = [e for e in entries if not e.options and kind_of(e.answer) == "open"]
    letters = [e.place for e in others if re.fullmatch(r"[a-j][)]?", normalise(e.answer))]
    if letters and len(letters) >= 0.9 * len(others):
        say(
            "warning: these answers are letters, but their questions have no options, and so count "
            "as open. If a column holds the options, name it with 'columns: {options: its_name}'. "
            f"Options inside a question are not read:{bullets(letters)}"
        )


def _problem_of(entry: Entry) -> str | None:
    if not 2 <= len(entry.options) <= len(LETTERS):
        return (
            f"a question takes 2 to {len(LETTERS)} options, and this has {len(entry.options)}. "
            "Give them as a list, or with | between them"
        )
    if empty := [LETTERS[n] for n, option in enumerate(entry.options) if not option.strip()]:
        return (
            f"option {empty[0]} is empty. If it was the word None or NA, pandas may have dropped it"
        )
    if any(entry.alternatives):
        return "a question with options has one right answer, and takes no 'alternatives'"
    return None


def _right_positions(choices: list[Entry], reading: str | None) -> list[int]:
    found = {
        name: [read(entry.answer.strip(), entry.options) for entry in choices]
        for name, read in READINGS.items()
    }
    fitting = [name for name in ([reading] if reading else _GUESSED) if all(found[name])]
    if not fitting:
        raise InputError(_why_none_fits(choices, found, reading))
    chosen, *others = fitting
    for other in others:
        differing = [
            f"{entry.place}: {entry.answer!r} is option {LETTERS[one[0]]} by {chosen}, and "
            f"{LETTERS[another[0]]} by {other}"
            for entry, one, another in zip(choices, found[chosen], found[other], strict=True)
            if one[0] not in another and another[0] not in one
        ]
        if differing:
            raise InputError(
                f"each answer could be an option's {_MEANS[chosen]} or its {_MEANS[other]}. Say "
                f"which, with 'answers: {chosen}' or 'answers: {other}':{bullets(differing)}"
            )
    unclear = [
        f"{entry.place}: {entry.answer[:40]!r} is {' and '.join(LETTERS[n] for n in own)}"
        for entry, own in zip(choices, found[chosen], strict=True)
        if len(own) > 1
    ]
    if unclear:
        raise InputError(
            "these answers are the text of several options. Remove the repeats, or give the "
            f"answers as letters:{bullets(unclear)}"
        )
    if fitting == ["index"] and not reading and all(found["index_from_1"]):
        say(
            f"warning: {choices[0].place}: the answers are read as indices from 0, but none is 0. "
            "Confirm that with 'answers: index', or write 'answers: index_from_1'."
        )
    return [own[0] for own in found[chosen]]


def _why_none_fits(
    choices: list[Entry], found: dict[str, list[list[int]]], reading: str | None
) -> str:
    best = reading or max(READINGS, key=lambda name: sum(map(bool, found[name])))
    failing = [entry for entry, own in zip(choices, found[best], strict=True) if not own]
    if not failing:
        return (
            f"{choices[0].place}: the answers fit only as indices from 1. If 1 means the first "
            "option, write 'answers: index_from_1'."
        )
    if all(entry.answer.strip().lower() in _WITHHELD for entry in failing):
        return (
            f"the answer is empty or withheld for {len(failing)} of {len(choices)} questions, as "
            "in many published test splits. Use a split with answers, such as validation, or "
            f"remove these rows:{bullets([entry.place for entry in failing])}"
        )
    rows = [
        f"{e.place}: {e.answer[:40]!r}, with the options {' | '.join(e.options)[:120]}"
        for e in failing
    ]
    if reading:
        cause = f"with 'answers: {reading}', these answers name none of their options"
    elif len(failing) < len(choices):
        cause = f"the other answers give an option's {_MEANS[best]}, and these do not"
    else:
        cause = "these answers are not the letter, the text or the index of one of their options"
    return f"{cause}. Correct them, or the data set's 'answers' or 'columns':{bullets(rows)}"
