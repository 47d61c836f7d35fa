"""Fetch a published data set from its makers, into the layout that its format reads."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from vlmcal.atomic import atomic
from vlmcal.data.room import refuse_without_room
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.progress import say

TIMEOUT_SECONDS, RETRIES = 120, 3
RECEIPT = "downloaded.json"


class Download(NamedTuple):
    """One file of a data set. docs/reproducing.md says why two archives have no checksum."""

    url: str
    target: str  # a file; or, for a zip archive, the folder that its images go to
    depth: int = 0  # how many trailing parts of an archived image's path are kept; 0 if no archive
    sha256: str | None = None
    size: int | None = None  # in bytes, roughly


class Contents(NamedTuple):
    """What a published data set holds, for the estimates that are made before it is downloaded."""

    images: int  # that its questions are about
    closed: int
    open: int
    files: int  # and folders, once it is unpacked
    split: str | None = None


def room_needed(parts: Sequence[Download]) -> int:
    """A part lies beside its unpacked copy for a while."""
    return 2 * sum(part.size or 0 for part in parts)


def instructions(parts: Sequence[Download]) -> str:
    return f" With 'download: true', 'vlmcal run' fetches it. {_by_hand(parts)}" if parts else ""


def download_dataset(parts: Sequence[Download], folder: Path) -> Path:
    """Fetch the parts into a folder, which appears only once it is complete."""
    refuse_without_room(folder.parent, room_needed(parts), "its download", "VLMCAL_DATA")
    try:
        with atomic(folder) as draft:
            draft.mkdir()
            receipt = [_fetch(part, draft) for part in parts]
            (draft / RECEIPT).write_text(json.dumps(receipt, indent=2) + "\n", encoding="utf-8")
    # pooch raises ValueError for a wrong checksum, and an OSError for any fault of the network.
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"could not download to {folder} ({error}). {_by_hand(parts)}") from None
    return folder


def _by_hand(parts: Sequence[Download]) -> str:
    steps = (
        f"\n  - unzip the images of {url} into '{target}'"
        if depth
        else f"\n  - save {url} as '{target}'"
        for url, target, depth, *_ in parts
    )
    return f"To get it yourself, make that folder, and in it:{''.join(steps)}"


def _fetch(part: Download, folder: Path) -> dict[str, Any]:
    """Put one part in its place, and return the record of what arrived."""
    import pooch

    say(f"downloading {part.url}")
    name, known = Path(part.target).name, part.sha256
    with TemporaryDirectory(dir=folder) as scratch:
        fetcher = pooch.create(
            scratch, "", registry={name: known}, urls={name: part.url}, retry_if_failed=RETRIES
        )
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**20)
        file = Path(fetcher.fetch(name, downloader=downloader))
        arrived = file_digest(file)
        if part.depth:
            _unpack_images(file, folder / part.target, part.depth)
        else:  # copied, because only its owner may read the file that pooch writes
            (folder / part.target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / part.target)
    if known is None:
        say(f"note: no checksum is known for it. {RECEIPT} records its SHA-256, {arrived}")
    return {"url": part.url, "sha256": arrived, "checked": known is not None}


def _unpack_images(archive: Path, folder: Path, depth: int) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            kept = member.filename.split("/")[-depth:]
            if kept[-1].endswith(".jpg") and not any(name.startswith(".") for name in kept):
                member.filename = "/".join(kept)
                zipped.extract(member, folder)
