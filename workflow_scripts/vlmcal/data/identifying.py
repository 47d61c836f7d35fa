"""Check the images that entries name, and identify each by its content."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vlmcal.data.embedded import ImageFile, map_images, read_image_bytes, table_of
from vlmcal.data.entries import Entry
from vlmcal.data.images import check_image
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import digest
from vlmcal.errors import InputError, bullets
from vlmcal.progress import Progress

MOST_LISTED = 1000


def identify_images(
    entries: Iterable[Entry], folder: Path, memo: DigestMemo
) -> tuple[dict[str, str], dict[str, str]]:
    """By name: the id of each readable image, and what is wrong with each of the others."""
    places: dict[str, str] = {}
    for entry in entries:
        places.setdefault(entry.image, entry.place)

    files = [name for name in places if not table_of(name)]

    def identify(name: str) -> tuple[str | None, str]:
        try:
            suffix = memo.derive("id suffix", folder / name, check_image)
            return memo.digest(folder / name) + suffix, ""
        except InputError as error:
            return None, str(error)
        except FileNotFoundError:
            if re.match(r"[A-Za-z]:/|//", name):
                return None, f"{name}: a path on another computer. Make it relative to the table"
            return None, f"{folder / name}: no such image file"
        except (OSError, ValueError) as error:
            return None, f"{folder / name}: cannot be read ({error})"

    with ThreadPoolExecutor() as pool:
        found = dict(zip(files, pool.map(identify, files), strict=True))
    found |= _identify_embedded({folder / name: name for name in places if table_of(name)}, memo)
    ids = {name: image_id for name, (image_id, _) in found.items() if image_id}
    return ids, {n: f"{why}, named at {places[n]}" for n, (_, why) in found.items() if why}


def _identify_embedded(
    names: dict[Path, str], memo: DigestMemo
) -> dict[str, tuple[str | None, str]]:
    """Only ids are remembered. An unreadable image is tried again, as an extra may now read it."""

    def identify(image: ImageFile) -> tuple[str | None, str]:
        content = read_image_bytes(image)
        try:
            return hashlib.sha256(content).hexdigest() + check_image(content), ""
        except InputError as error:
            return None, str(error).replace("the photo", "an image inside the table", 1)

    known = derive_embedded("id", names, lambda image: identify(image)[0] or "", memo)
    retried = dict(map_images(identify, (image for image in names if not known[image])))
    return {name: retried.get(image, (known[image], "")) for image, name in names.items()}


def derive_embedded(
    fact: str, images: Iterable[Path], compute: Callable[[ImageFile], str], memo: DigestMemo
) -> dict[Path, str]:
    """A fact about each embedded image, which is remembered until its table changes."""
    by_table: dict[Path, list[Path]] = defaultdict(list)
    for image in sorted(set(images), key=str):
        by_table[table_of(image) or image].append(image)

    def compute_all(table: Path) -> str:
        own, computed = by_table[table], {}
        progress = Progress(f"reading {table.name}", len(own), "images", quiet_if_quick=True)
        for image, value in map_images(compute, own):
            computed[image] = value
            progress.advance()
        return json.dumps([computed[image] for image in own])

    found: dict[Path, str] = {}
    for table, own in by_table.items():
        name = f"{fact} of the images {digest([image.name for image in own])}"
        found.update(zip(own, json.loads(memo.derive(name, table, compute_all)), strict=True))
    return found


def refuse_unreadable(problems: list[str], how_to_skip: str) -> None:
    if problems:
        raise InputError(
            f"restore these images, remove them, or skip them with {how_to_skip}:"
            f"{bullets(problems, MOST_LISTED)}"
        )
