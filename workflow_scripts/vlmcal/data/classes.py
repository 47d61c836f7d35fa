"""Turn photos that are labelled with classes into answers to one yes/no question."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vlmcal.data.entries import Entry, Spec
from vlmcal.data.images import NOT_PHOTOS
from vlmcal.digests import visible_files
from vlmcal.errors import InputError, suggest

SPLIT_FOLDERS = {"train": "train", "test": "test"} | dict.fromkeys(
    ["dev", "val", "valid", "validation"], "dev"
)
# Roboflow names each copy of "12.jpg" as "12_jpg.rf.<hash>.jpg". A photo that was converted or
# rotated before upload keeps its first suffix in the name too, as in "12-jpg__rotated_jpg.rf...".
_ROBOFLOW_SOURCE = re.compile(r"(.+?)(?:[-_](?:jpe?g|png|webp|bmp)(?:[-_].*)?)?\.rf\.", re.I)


class Photo(NamedTuple):
    place: str
    image: str
    classes: Collection[str]
    split: str | None


def ask_about(
    photos: Iterable[Photo], known: Iterable[str], spec: Spec, where: Path
) -> list[Entry]:
    """Yes for a photo in any of `classes`. With `other_classes`, no only for one in those."""
    names = sorted({name.casefold() for name in known})
    yes, no = (
        {name.casefold() for name in spec[key] or ()} for key in ("classes", "other_classes")
    )
    for name in sorted((yes | no).difference(names)):
        raise InputError(f"{where} has no class '{name}'. {suggest(name, names)}")
    entries = []
    for place, image, classes, split in photos:
        held = {name.casefold() for name in classes}
        if held & yes or not no or held & no:
            answer = "yes" if held & yes else "no"
            group = source_photo(image)
            entries.append(Entry(place, image, spec["question"], answer, split=split, group=group))
    return entries


def source_photo(image: str) -> str | None:
    """The name that Roboflow's augmented copies of one photo share."""
    found = _ROBOFLOW_SOURCE.match(PurePosixPath(image).name)
    return found[1] if found else None


def split_folders(path: Path) -> list[tuple[Path, str | None]]:
    """The folders named for splits, or else the folder itself."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Give the folder that holds the data set.")
    folders = [f for f in sorted(path.iterdir()) if f.is_dir() and f.name[0] not in "._"]
    named = [folder for folder in folders if folder.name.lower() in SPLIT_FOLDERS]
    for other in (folder for folder in folders if named and folder not in named):
        if any(not name.lower().endswith(NOT_PHOTOS) for name in visible_files(other)):
            raise InputError(
                f"{other} lies beside '{named[0].name}', which names a split, and would be left "
                f"out. Move it into a split or away, or rename that one if it is a class."
            )
    return [(folder, SPLIT_FOLDERS.get(folder.name.lower())) for folder in named or [path]]
