"""The test questions of VQA-Med-2019 (Ben Abacha et al., 2019)."""

import re
from pathlib import Path

from vlmcal.data.entries import Entry, Spec, published_file
from vlmcal.data.text import read_text
from vlmcal.errors import InputError

FOLDER = "VQAMed2019Test"


def image_folder(path: Path) -> Path:
    return path / FOLDER / "VQAMed2019_Test_Images"


def read(path: Path, spec: Spec) -> list[Entry]:
    name = f"{FOLDER}/VQAMed2019_Test_Questions_w_Ref_Answers.txt"
    file = published_file(path, [name], "the test set from github.com/abachaa/VQA-Med-2019")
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
