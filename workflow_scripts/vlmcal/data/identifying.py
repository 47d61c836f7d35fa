"""Check the images that entries name, and identify each by its content."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vlmcal.data.entries import Entry
from vlmcal.data.images import check_image
from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError, bullets

MOST_LISTED = 1000


def identify_images(
    entries: Iterable[Entry], folder: Path, memo: DigestMemo
) -> tuple[dict[str, str], dict[str, str]]:
    """By name: the id of each readable image, and what is wrong with each of the others."""
    places: dict[str, str] = {}
    for entry in entries:
        places.setdefault(entry.image, entry.place)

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
        found = dict(zip(places, pool.map(identify, places), strict=True))
    ids = {name: image_id for name, (image_id, _) in found.items() if image_id}
    return ids, {n: f"{why}, named at {places[n]}" for n, (_, why) in found.items() if why}


def refuse_unreadable(problems: list[str], how_to_skip: str) -> None:
    if problems:
        raise InputError(
            f"restore these images, remove them, or skip them with {how_to_skip}:"
            f"{bullets(problems, MOST_LISTED)}"
        )
