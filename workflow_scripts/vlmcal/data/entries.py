"""A question as its data set states it, before its image is looked at."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from vlmcal.errors import InputError
from vlmcal.registry import OwnSettings


class Snapshot(BaseModel):
    """The tables of a data set on the Hub, as planning has settled them."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    commit: str
    subset: str
    split: str
    files: list[str]


class Location(BaseModel):
    """Where a data set and its images lie, and the format in which they are read."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: str
    settings: OwnSettings  # the format's own
    path: str
    images: str | None
    snapshot: Snapshot | None = None


class DatasetSpec(Location):
    """A data set's section of the study, with all else that decides its items."""

    name: str
    seed: int
    max_images: int | None
    question: str | None
    classes: list[str] | None
    other_classes: list[str] | None
    family: str | None
    source: str | None
    paraphrase: str | None
    split: dict[str, float] | None
    sample: dict[str, int | dict[str, int]] | None
    skip_unreadable: bool
    shared: dict[str, str]  # by family, the question that its heads share
    columns: dict[str, str | list[str] | None] | None = None
    skip: list[str] | None = None
    answers: str | None = None  # how the right option is written
    origin: str | None = None  # what its named groups begin with, once planning has settled that

    @classmethod
    def of_classes(cls, path: Path, data_format: str, classes: list[str]) -> Self:
        """The spec of a folder that no study describes, in which these classes mean yes."""
        unset: dict[str, Any] = dict.fromkeys(cls.model_fields)
        named = {"name": path.name, "path": str(path), "format": data_format, "classes": classes}
        plain = {"question": "?", "seed": 0, "skip_unreadable": False, "settings": {}, "shared": {}}
        return cls.model_validate(unset | named | plain)

    @property
    def location(self) -> Location:
        return Location(**{name: getattr(self, name) for name in Location.model_fields})


@dataclass(frozen=True)
class Entry:
    """One question about one image, with its right answer, as a format reads it."""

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
    options: tuple[str, ...] = ()  # of a multiple-choice question, whose answer names one of them
    more_images: tuple[str, ...] = ()  # beyond the first, for which the item is refused or skipped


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
