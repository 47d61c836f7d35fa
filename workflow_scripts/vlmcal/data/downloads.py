"""Fetch a published data set from its makers, into the layout that its format reads."""

import shutil
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from vlmcal.atomic import atomic
from vlmcal.errors import InputError
from vlmcal.progress import say

TIMEOUT_SECONDS = 120


class Part(NamedTuple):
    url: str
    target: str  # a file; or, for a zip archive, the folder that its images go to
    depth: int = 0  # how many trailing parts of an archived image's path are kept; 0 if no archive


_OSF = "https://files.osf.io/v1/resources/89kps/providers/osfstorage"
_SLAKE = "https://huggingface.co/datasets/BoKelvin/SLAKE/resolve/main"
_VQA_MED = "https://raw.githubusercontent.com/abachaa/VQA-Med-2019/master"
_VQA_MED_ANSWERS = "VQAMed2019Test/VQAMed2019_Test_Questions_w_Ref_Answers.txt"
_VQA_MED_IMAGES = "VQAMed2019Test/VQAMed2019_Test_Images"
SOURCES = {
    "vqa_rad": [
        Part("https://osf.io/download/6qdas/", "VQA_RAD Dataset Public.json"),
        Part(f"{_OSF}/5b21453986d8510011c277bc/?zip=", "VQA_RAD Image Folder", depth=1),
    ],
    "slake": [
        Part(f"{_SLAKE}/test.json", "test.json"),
        Part(f"{_SLAKE}/imgs.zip", "imgs", depth=2),
    ],
    "vqa_med_2019": [
        Part(f"{_VQA_MED}/{_VQA_MED_ANSWERS}", _VQA_MED_ANSWERS),
        Part(f"{_VQA_MED}/{_VQA_MED_IMAGES}.zip", _VQA_MED_IMAGES, depth=1),
    ],
}


def instructions(data_format: str) -> str:
    if data_format not in SOURCES:
        return ""
    return f" With 'download: true', 'vlmcal run' fetches it. {_by_hand(data_format)}"


def download_dataset(data_format: str, folder: Path) -> Path:
    """The folder appears only once it is complete."""
    if data_format not in SOURCES:
        raise InputError(f"no data at {folder}, and only {', '.join(SOURCES)} can be downloaded.")
    try:
        with atomic(folder) as draft:
            for part in SOURCES[data_format]:
                say(f"downloading {part.url}")
                _fetch(part, draft)
    except (OSError, HTTPException, zipfile.BadZipFile) as error:
        raise InputError(
            f"could not download to {folder} ({error}). {_by_hand(data_format)}"
        ) from None
    return folder


def _by_hand(data_format: str) -> str:
    steps = (
        f"\n  - unzip the images of {url} into '{target}'"
        if depth
        else f"\n  - save {url} as '{target}'"
        for url, target, depth in SOURCES[data_format]
    )
    return f"To get it yourself, make that folder, and in it:{''.join(steps)}"


def _fetch(part: Part, folder: Path) -> None:
    file = folder / ("archive.zip" if part.depth else part.target)
    file.parent.mkdir(parents=True, exist_ok=True)
    with urllib.request.urlopen(part.url, timeout=TIMEOUT_SECONDS) as reply, file.open("wb") as out:
        shutil.copyfileobj(reply, out)
        promised = reply.headers.get("Content-Length")
        if promised is not None and int(promised) != out.tell():
            raise OSError(f"{part.url} was cut short")
    if part.depth:
        _unpack_images(file, folder / part.target, part.depth)
        file.unlink()


def _unpack_images(archive: Path, folder: Path, depth: int) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            kept = member.filename.split("/")[-depth:]
            if kept[-1].endswith(".jpg") and not any(name.startswith(".") for name in kept):
                member.filename = "/".join(kept)
                zipped.extract(member, folder)
