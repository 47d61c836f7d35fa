"""The test questions of VQA-Med-2019 (Ben Abacha et al., 2019)."""

import re
from pathlib import Path

from vlmcal import registry
from vlmcal.data.downloads import Contents, Download
from vlmcal.data.entries import DatasetSpec, Entry, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.text import read_text
from vlmcal.errors import InputError

SOURCE = "https://raw.githubusercontent.com/abachaa/VQA-Med-2019/master"
ANSWERS = "VQAMed2019Test/VQAMed2019_Test_Questions_w_Ref_Answers.txt"
IMAGES = "VQAMed2019Test/VQAMed2019_Test_Images"


@registry.format("vqa_med_2019")
class VqaMed2019(Format):
    credit = (
        "VQA-Med-2019, by Ben Abacha et al. (2019), https://github.com/abachaa/VQA-Med-2019, "
        "CC BY 4.0"
    )
    downloads = (
        Download(
            f"{SOURCE}/{ANSWERS}",
            ANSWERS,
            sha256="25235509ccb72f4e8cb1240a92f97a7690119541472a68f24b010cd031254f2b",
            size=36_698,
        ),
        Download(f"{SOURCE}/{IMAGES}.zip", IMAGES, depth=1, size=23_000_000),
    )
    contents = Contents(images=500, closed=64, open=436, files=505, split="test")

    def image_folder(self, path: Path) -> Path:
        return path / IMAGES

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        file = published_file(path, [ANSWERS], "the test set from github.com/abachaa/VQA-Med-2019")
        lines = enumerate(read_text(file).splitlines(), 1)
        return [_entry(line, f"{file}, line {number}") for number, line in lines if line.strip()]


def _entry(line: str, place: str) -> Entry:
    cells = [cell.strip() for cell in line.split("|")]
    if len(cells) != 4:
        raise InputError(f"{place}: expected 'image id|category|question|answer'.")
    image, _, question, answer = cells
    first, *others = (form for choice in answer.split("#") for form in _forms(choice))
    return Entry(place, f"{image}.jpg", question, first, tuple(others), image, split="test")


def _forms(answer: str) -> list[str]:
    """Brackets mark an optional part."""
    return [answer, re.sub(r"[()]", "", answer), re.sub(r"\([^()]*\)", "", answer)]
