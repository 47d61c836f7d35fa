"""The yes/no tasks on which the default encoder is compared with a plain probe.

The recipe was chosen on `CHOOSING` alone. `REPORTING` was fixed before any recipe was tried, and
was first looked at after the recipe was frozen. Its car tasks have the photos of the choosing
ones, with other labels. The eggs and the VQA-Med scans are photos that had no part in the choice.
"""

import csv
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Task(NamedTuple):
    question: str
    files: list[Path]
    label: np.ndarray
    groups: np.ndarray


def cars(damage: str, question: str, data: Path) -> Task:
    folder = data / "car_damage/test"
    coco = json.loads((folder / "_annotations.coco.json").read_text())
    (category,) = (own["id"] for own in coco["categories"] if own["name"] == damage)
    damaged = {own["image_id"] for own in coco["annotations"] if own["category_id"] == category}
    label = {folder / own["file_name"]: own["id"] in damaged for own in coco["images"]}
    return _task(question, label, lambda file: file.relative_to(data).as_posix())


def eggs(stage: str, question: str, data: Path) -> Task:
    """A group is a shooting day. Names without one form two more groups, by how they start."""
    label = {
        table.parent / row["filename"]: row[stage] == "1"
        for table in data.glob("eggs/*/_classes.csv")
        for row in csv.DictReader(table.read_text().splitlines(), skipinitialspace=True)
    }
    return _task(question, label, lambda file: re.match(r"\d{8}|IMG_|h", file.name)[0])


def slake(key: str, value: str, question: str, data: Path) -> Task:
    records = json.loads((data / "slake/test.json").read_text(encoding="utf-8"))
    label = {data / "slake/imgs" / own["img_name"]: own[key] == value for own in records}
    return _task(question, label, lambda file: file.relative_to(data).as_posix())


def plane(answer: str, question: str, data: Path) -> Task:
    folder = data / "vqa_med_2019/VQAMed2019Test"
    lines = (folder / "VQAMed2019_Test_Questions_w_Ref_Answers.txt").read_text().splitlines()
    label = {
        folder / "VQAMed2019_Test_Images" / f"{name}.jpg": given == answer
        for name, kind, _, given in (line.split("|") for line in lines)
        if kind == "plane"
    }
    return _task(question, label, lambda file: file.relative_to(data).as_posix())


def _task(question: str, label: dict[Path, bool], group_of: Callable[[Path], str]) -> Task:
    files = sorted(label)
    answers = np.array([label[file] for file in files], dtype=float)
    return Task(question, files, answers, np.array([group_of(file) for file in files]))


CHOOSING = {
    "cars: broken part": partial(
        cars, "kirik-kayip", "Does this car have a broken or missing part?"
    ),
    "cars: scratch": partial(cars, "cizik", "Does this car have a scratch?"),
    "cars: primer": partial(cars, "astar", "Does this car show bare primer?"),
    "cars: bonnet": partial(cars, "kaput_hasar", "Is the bonnet of this car damaged?"),
    "SLAKE: MRI": partial(slake, "modality", "MRI", "Is this an MRI scan?"),
    "SLAKE: abdomen": partial(slake, "location", "Abdomen", "Does this scan show the abdomen?"),
}
REPORTING = {
    "cars: dent": partial(cars, "gocuk", "Does this car have a dent?"),
    "cars: headlight": partial(cars, "far_hasar", "Is a headlight of this car damaged?"),
    "cars: glass": partial(cars, "cam_catlagi", "Does this car have cracked glass?"),
    "eggs: dead": partial(eggs, "Telur Mati", "Is this candled egg dead?"),
    "eggs: middle stage": partial(eggs, "Pertengahan", "Is this candled egg in its middle stage?"),
    "VQA-Med: axial": partial(plane, "axial", "Is this scan in the axial plane?"),
}
