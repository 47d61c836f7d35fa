"""The record of which items were ever scored. It knows them by content, and only ever grows.

Each sighting is one file, named by its digest, with a copy in several folders. So the record
outlives the results, and folders can be merged or shared without any lock.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vlmcal.atomic import write_atomically
from vlmcal.data.answers import normalise
from vlmcal.data.image_ids import digest_in
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.progress import say

FORMAT_VERSION = 1
IN_RESULTS, IN_STORE, BESIDE_STUDY = "protocol/seen", "seen", ".vlmcal-seen"
KEPT_LOCK = "protocol/lock.json"  # in the results: the lock that they were last made under
IMPORTED = "imports/"  # in place of an image id, before the name of an import
SCORED_COLUMNS = ["dataset", "item_id", "image_id", "question", "wording", "label", "label_source"]
Item = tuple[str, str, bool | None]  # an image id, a question, and whether its label is yes


@dataclass(frozen=True)
class Sighting:
    study: str
    time: str
    unsealing: str | None  # the digest of the lock's event that allowed it
    items: list[Item]

    @property
    def file_name(self) -> str:
        return f"{digest(vars(self))[:32]}.json"


def record_folders(results: Path, store: Path, study_folder: Path) -> list[Path]:
    """Where a study's sightings are written. The first is among its own results."""
    return [results / IN_RESULTS, store / IN_STORE, study_folder / BESIDE_STUDY]


def identity(dataset: str, item_id: str, image: str | None, question: str) -> tuple[str, str]:
    """An item is known by its image and question. An imported one has only its names."""
    return (digest_in(image), normalise(question)) if image else (IMPORTED + dataset, item_id)


def unrecorded_items(scores: pl.DataFrame, recorded: Iterable[Sighting]) -> list[Item]:
    """The items whose labels these scores were free to use, and which no sighting has yet.

    Training items count, and so do those that wait for review, which a person is asked to label.
    """
    shown = scores.filter(pl.col("label_source") != "sealed", pl.col("wording") != "shared")
    rows = shown.select("dataset", "item_id", "image_id", "question", "label").unique().rows()
    items = {(*identity(*item), label) for *item, label in rows}
    return sorted(items.difference(*(sighting.items for sighting in recorded)), key=str)


def read_sightings(folders: Iterable[Path], *, strict: bool) -> list[Sighting]:
    """With `strict`, a sighting of which no whole copy is left is an error."""
    whole: dict[str, Sighting] = {}
    damaged = []
    for file in (file for folder in folders for file in sorted(folder.glob("[!.]*.json"))):
        if file.name in whole:
            continue
        if sighting := _read(file):
            whole[sighting.file_name] = sighting
        else:
            damaged.append(file)
    lost = [file for file in damaged if file.name not in whole]
    if strict and lost:
        raise InputError(
            f"{lost[0]} records labels that have been seen, but is damaged or cannot be read, so "
            "no test split can be called unseen. Restore it, or make it readable."
        )
    return list(whole.values())


def write_sightings(sightings: Iterable[Sighting], folders: list[Path]) -> None:
    """Give each folder the sightings that it lacks. Only the first folder must be writable."""
    for sighting in sightings:
        name = sighting.file_name
        for folder in (folder for folder in folders if not _read(folder / name)):
            try:
                stored = {"format_version": FORMAT_VERSION} | vars(sighting)
                write_atomically(folder / name, json.dumps(stored) + "\n")
            except OSError as error:
                problem = f"cannot record the scored items in {folder} ({error.strerror})"
                if folder == folders[0]:
                    raise InputError(f"{problem}. Make room, or use another --results.") from None
                say(f"warning: {problem}")


def _read(file: Path) -> Sighting | None:
    """Read a sighting under any name. A missing or damaged file gives None."""
    try:
        stored = json.loads(file.read_bytes())
        newer = stored["format_version"] > FORMAT_VERSION
        if not newer:
            items = [(image, question, label) for image, question, label in stored["items"]]
            sighting = Sighting(stored["study"], stored["time"], stored["unsealing"], items)
            return sighting if sighting.file_name.removesuffix(".json") in file.name else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    raise InputError(f"{file} was written by a newer vlmcal. Upgrade to use it.")
