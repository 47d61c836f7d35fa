"""A question as its data set states it, before its image is looked at."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlmcal.errors import InputError

Spec = dict[str, Any]  # a data set's section of the study, with its `name` and the `seed`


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
    group: str | None = None  # the source photo, which its copies share; by default the image
    subject: str | None = None  # what the question is about, for a paraphrase's template


def published_file(folder: Path, names: list[str], where_to_get: str) -> Path:
    """The first of `names` that a published data set's folder holds."""
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder}: no '{names[0]}' here. Unpack {where_to_get} into this folder.")


@contextmanager
def expecting(layout: str, where: object) -> Iterator[None]:
    """Turn a missing field or a wrong type in nested JSON into a message."""
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "it is laid out otherwise"
        raise InputError(f"{where}: not {layout}; {cause}. Check the format.") from None
