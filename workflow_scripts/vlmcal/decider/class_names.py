"""One name for each class, however its labels spell it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from vlmcal.data.classes import UNDECIDED, UNLABELLED, class_key, resembles
from vlmcal.decider.label_sources import Label
from vlmcal.errors import InputError, bullets, suggest
from vlmcal.progress import say

RESERVED = ("abstain", "skipped")  # a decision uses these words for giving no answer
FEW_PHOTOS = 10  # a name that is written less often than this may be a slip


def name_classes(labels: list[Label], known: list[str] | None) -> tuple[list[Label], list[str]]:
    """The labels with each class under its commonest spelling, and the classes' sorted names.

    With `known`, those are the classes and their spellings, and any other is refused.
    """
    unlabelled = Counter(own.answer for own in labels if UNLABELLED.fullmatch(name_key(own.answer)))
    for name, count in unlabelled.items():
        say(f"Left out the {count} photos of '{name}', as unlabelled.")
    labels = [own for own in labels if own.answer not in unlabelled]
    by_key: dict[str, list[Label]] = defaultdict(list)
    for own in labels:
        by_key[name_key(own.answer)].append(own)
    spellings = {
        key: Counter(sorted(_tidy(own.answer) for own in held)) for key, held in by_key.items()
    }
    names = {key: own.most_common(1)[0][0] for key, own in spellings.items()}
    _refuse_impossible(by_key)
    if known is None:
        _check_for_slips(by_key, names)
    else:
        names = {name_key(name): name for name in known}
        _refuse_others((own[0] for key, own in by_key.items() if key not in names), known)
    lines = []
    for key in sorted(by_key, key=names.__getitem__):
        count, others = len(by_key[key]), [f"'{s}'" for s in spellings[key] if s != names[key]]
        also = f", also written {' and '.join(others)}" if others else ""
        lines.append(f"{names[key]}: {count} photo{'s' * (count != 1)}{also}")
    if lines:
        say(f"The classes:{bullets(lines, len(lines))}")
    named = [replace(own, answer=names[name_key(own.answer)]) for own in labels]
    return named, known or sorted(names.values())


def _tidy(name: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking the name for a formula."""
    return re.sub(r"^'(?=[=+@-])", "", " ".join(unicodedata.normalize("NFC", name).split()))


def name_key(name: str) -> str:
    """A spreadsheet may save the class 3 as 3.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", class_key(_tidy(name)))


def _refuse_impossible(by_key: dict[str, list[Label]]) -> None:
    for key, (first, *_) in by_key.items():
        if key in RESERVED:
            raise InputError(
                f"{first.place}: a class cannot be named '{first.answer}', which is what a decider "
                "says when it gives no answer. Rename it, or remove the photos that have no label."
            )
        if "|" in key or not key:
            raise InputError(
                f"{first.place}: '{first.answer}' names several classes or none. Give each photo "
                "one, with no | in its name."
            )


def _refuse_others(strangers: Iterable[Label], known: list[str]) -> None:
    lines = [f"{own.place}: '{own.answer}'. {suggest(own.answer, known)}" for own in strangers]
    if lines:
        raise InputError(
            f"the decider has no such class. Correct these, or remove their photos:{bullets(lines)}"
        )


def _check_for_slips(by_key: dict[str, list[Label]], names: dict[str, str]) -> None:
    """A rare name that is like a common one is refused. Other doubts bring a warning."""
    commonest_first = sorted(by_key, key=lambda key: (-len(by_key[key]), key))
    common = [key for key in commonest_first if len(by_key[key]) >= FEW_PHOTOS]
    slips, doubts = [], []
    for rank, key in enumerate(commonest_first):
        name, place = names[key], by_key[key][0].place
        like = next((names[own] for own in common[:rank] if resembles(key, own)), None)
        if key not in common and like:
            slips.append(f"{place}: '{name}'. Did you mean '{like}'?")
        elif like:
            doubts.append(f"'{name}' is a name like '{like}'")
        elif key not in common and common:
            doubts.append(f"'{name}' has under {FEW_PHOTOS} photos, the first at {place}")
        elif UNDECIDED.fullmatch(key):
            doubts.append(f"'{name}' may hold photos that nobody has decided on")
    if slips:
        raise InputError(
            f"these look like slips of typing. Correct them or, if one is a class of its own, "
            f"label at least {FEW_PHOTOS} photos of it:{bullets(slips)}"
        )
    if doubts:
        say(f"warning: each of these counts as a class of its own:{bullets(doubts)}")
