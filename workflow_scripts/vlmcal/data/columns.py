"""Which of a table's columns holds each part of an item."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlmcal.data.options import option_columns
from vlmcal.data.tables import column_name, warn_of_near_misses
from vlmcal.errors import InputError, suggest
from vlmcal.progress import say

OPTIONAL = ("alternatives", "id", "split", "family", "source", "paraphrase", "group", "options")
PARTS = ("image", "question", "answer", "hint", *OPTIONAL)
Named = Mapping[str, str | list[str] | None]  # a study's `columns`: ours, and theirs
_NUMBERED = re.compile(r"(\D*?)[ _-]?(\d{1,2})")
_OPTION_PREFIXES = ("", "option_", "option ", "choice_", "choice ")
_OTHER_IMAGE_NAMES = ("images", "image_path", "file_name")
# The names in VLMEvalKit's files and in many data sets on the Hub.
_PUBLISHED_NAMES = {"id": "index", "family": "category", "options": "choices"}


@dataclass(frozen=True)
class Columns:
    """By our name for a part of an item, the columns that hold it. Most have one, or none."""

    of: dict[str, list[str]]
    is_benchmark: bool  # whether it has more than the plain layout of files, questions and answers

    @classmethod
    def choose(
        cls, table: Path, header: Sequence[str], named: Named, *, published: bool
    ) -> "Columns":
        """A `published` table may use the names that are usual in benchmarks."""
        given = {ours: _as_list(theirs) for ours, theirs in named.items()}
        free = [name for name in header if all(name not in own for own in given.values())]
        of = {ours: [ours] if ours in free else [] for ours in PARTS}
        of["image"] = image_columns(header, named)
        of["options"] = option_columns(free, _OPTION_PREFIXES if published else [""])
        published = published or "image" not in [*header, *given]
        for ours, theirs in _PUBLISHED_NAMES.items():
            if published and theirs in free and not (of[ours] or ours in given):
                of[ours] = [theirs]
                say(f"note: {table}: the column '{theirs}' is read as '{ours}'")
        of |= {ours: theirs for ours, theirs in given.items() if ours != "image"}
        used = [name for own in of.values() for name in own]
        unfilled = [p for p in PARTS if not of[p] and p not in given and p != "hint"]
        warn_of_near_misses(table, unfilled, [name for name in header if name not in used])
        if "choices" in free and "options" in unfilled:
            say(
                f"warning: {table}: the column 'choices' is ignored. If it holds the options, "
                "write 'columns: {options: choices}'."
            )
        return cls(of, published or bool(named))


def check_header(table: Path, named: Named, asks: bool, header: list[str]) -> None:
    """With `asks`, the table must hold the questions."""
    for ours, theirs in named.items():
        if absent := [name for name in _as_list(theirs) if name not in header]:
            raise InputError(
                f"{table}: no column named {absent[0]!r}, which 'columns.{ours}' names. "
                f"{suggest(absent[0], filter(None, header))}"
            )
    free = {*header}.difference(*map(_as_list, named.values()))
    found = {*named, *free, *(["image"] if image_columns(header, named) else [])}
    if missing := [ours for ours in _required(asks) if ours not in found]:
        has = ", ".join(repr(name[:40]) for name in header[:30] if name) or "none"
        hidden = " A test split may be published without answers." * (missing == ["answer"])
        raise InputError(
            f"{table}: no column named {' or '.join(map(repr, missing))}; it has {has}. Check the "
            f"header, or name the column, as in 'columns: {{{missing[0]}: its_name}}'.{hidden}"
        )


def image_columns(header: Sequence[str], named: Named) -> list[str]:
    """A column such as `image_1` brings its whole series, so that no item is cut to one image.

    Only a list in the study names exactly the columns that count.
    """
    if isinstance(named.get("image"), list):
        return [name for name in _as_list(named["image"]) if name in header]
    if chosen := _as_list(named.get("image")):
        stems = {found[1] for name in chosen if (found := _NUMBERED.fullmatch(name))}
    else:
        chosen, stems = ["image"], {"image"}
    series = [name for name in header if (own := _NUMBERED.fullmatch(name)) and own[1] in stems]
    present = list(dict.fromkeys([*(name for name in chosen if name in header), *series]))
    return present or [name for name in _OTHER_IMAGE_NAMES if name in header][:1]


def header_marks(named: Named, *, asks: bool) -> list[str]:
    """The names by which the header is told from a title above it."""
    return list({name for ours in _required(asks) for name in _as_list(named.get(ours, ours))})


def _required(asks: bool) -> list[str]:
    return ["image", "answer", "question"] if asks else ["image", "answer"]


def _as_list(theirs: str | list[str] | None) -> list[str]:
    return [*map(column_name, [theirs] if isinstance(theirs, str) else theirs or [])]
