"""A question as its data set states it, before its image is looked at."""

from dataclasses import dataclass
from pathlib import Path

from vlmcal.errors import InputError


@dataclass(frozen=True)
class Entry:
    place: str  # where a person would find it, for messages
    image: str  # absolute, or relative to the format's image folder
    question: str
    answer: str
    alternatives: tuple[str, ...] = ()  # other answers that count as correct
    item_id: str | None = None
    split: str | None = None
    family: str | None = None
    source: str | None = None
    paraphrase: str | None = None


def published_file(folder: Path, names: list[str], where_to_get: str) -> Path:
    """The first of `names` that a published data set's folder holds."""
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder}: no '{names[0]}' here. Unpack {where_to_get} into this folder.")
