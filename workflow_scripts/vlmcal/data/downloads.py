"""Fetch a published data set from its makers, into the layout that its format reads."""

import json
import shutil
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from vlmcal.atomic import atomic
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.progress import say

TIMEOUT_SECONDS, RETRIES = 120, 3
RECEIPT = "downloaded.json"


class Part(NamedTuple):
    url: str
    target: str  # a file; or, for a zip archive, the folder that its images go to
    depth: int = 0  # how many trailing parts of an archived image's path are kept; 0 if no archive


_OSF = "https://files.osf.io/v1/resources/89kps/providers/osfstorage"
_VQA_RAD_QUESTIONS = "https://osf.io/download/6qdas/"
_SLAKE_REVISION = "a9083ce6c34ac3ffb17671a605962924d8a8f9e9"
_SLAKE = f"https://huggingface.co/datasets/BoKelvin/SLAKE/resolve/{_SLAKE_REVISION}"
_VQA_MED = "https://raw.githubusercontent.com/abachaa/VQA-Med-2019/master"
_VQA_MED_ANSWERS = "VQAMed2019Test/VQAMed2019_Test_Questions_w_Ref_Answers.txt"
_VQA_MED_IMAGES = "VQAMed2019Test/VQAMed2019_Test_Images"
SOURCES = {
    "vqa_rad": [
        Part(_VQA_RAD_QUESTIONS, "VQA_RAD Dataset Public.json"),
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
# By address. docs/reproducing.md says where each comes from, and why two archives have none.
SHA256 = {
    _VQA_RAD_QUESTIONS: "948b7156059b864cf72344fb10669233526b175c243e5a046d20d4201d297a95",
    f"{_SLAKE}/test.json": "6be8f7b4c5a46cdbc713a5210a25b6ed5aa1fd1574c83cefb4f998131f17c2c3",
    f"{_SLAKE}/imgs.zip": "44eb7d9214e1ac5b7946e237b669401866df9114fd9a3618c5a84fbffcded0b0",
    f"{_VQA_MED}/{_VQA_MED_ANSWERS}": (
        "25235509ccb72f4e8cb1240a92f97a7690119541472a68f24b010cd031254f2b"
    ),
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
            draft.mkdir()
            receipt = [_fetch(part, draft) for part in SOURCES[data_format]]
            (draft / RECEIPT).write_text(json.dumps(receipt, indent=2) + "\n", encoding="utf-8")
    # pooch raises ValueError for a wrong checksum, and an OSError for any fault of the network.
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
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


def _fetch(part: Part, folder: Path) -> dict[str, Any]:
    """Put one part in its place, and return the record of what arrived."""
    import pooch

    say(f"downloading {part.url}")
    name, known = Path(part.target).name, SHA256.get(part.url)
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
