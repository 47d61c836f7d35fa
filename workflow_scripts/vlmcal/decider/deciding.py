"""Decide many photos in order, and hand the doubtful ones to staff."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from vlmcal.data.cells import inert_path
from vlmcal.data.photo_folders import find_photos
from vlmcal.decider.decider import ABSTAIN, UNFAMILIAR, Decider
from vlmcal.decider.photos import DEFERRED
from vlmcal.errors import InputError

FIELDS = ("p_yes", "confidence", "decision", "threshold")
Line = dict[str, Any]
Writer = Callable[[Line], None]


def photo_files(given: Iterable[Path]) -> list[Path]:
    """A folder stands for the photos in and below it, by name."""
    files = []
    for path in given:
        if not path.is_dir():
            files.append(path)
            continue
        contents = find_photos(path)
        contents.report()
        if not contents.photos:
            raise InputError(f"{path} holds no photos.")
        files += [path / name for name in contents.photos]
    return files


def decide_all(decider: Decider, files: list[Path], threshold: float | None) -> Iterator[Line]:
    """A fault of one photo is its line's `error`. A fault of the model ends the run."""
    for file in files:
        line = {"image": str(file)}
        try:
            image = decider.prepare(file)
        except InputError as error:
            yield line | {"error": str(error)}
            continue
        readings = decider.read(image)
        try:
            yield line | decider.judge(readings, threshold)
        except InputError as error:
            yield line | {"error": str(error)}


def json_writer(stream: TextIO) -> Writer:
    return lambda line: print(json.dumps(line), file=stream, flush=True)


def csv_writer(stream: TextIO, decider: Decider) -> Writer:
    """The columns up to `error` keep their places, for programs that read them by number."""
    tasks = decider.tasks if len(decider.tasks) > 1 else []
    columns = ["image", *FIELDS, *(f"{t}_{field}" for t in tasks for field in FIELDS), "error"]
    columns += ["reason", UNFAMILIAR, "decider", *(f"p({c})" for c in decider.classes or ())]
    table = csv.DictWriter(stream, columns, extrasaction="ignore")
    table.writeheader()

    def write(line: Line) -> None:
        own = {
            f"{t}_{k}": v for t, fields in line.get("tasks", {}).items() for k, v in fields.items()
        }
        texts: Line = {key: inert_path(line[key]) for key in ("image", "error") if key in line}
        own |= {f"p({name})": chance for name, chance in line.get("probabilities", {}).items()}
        if inert_path(name := line.get("decision", "")) != name:  # a class such as "=red"
            texts["decision"] = f"'{name}"
        table.writerow(line | own | texts)
        stream.flush()

    return write


def sheet_writer(stream: TextIO, folder: Path, tasks: list[str]) -> Writer:
    """It shows no probability, which would sway the person who fills it in."""
    table = csv.writer(stream)
    table.writerow(["image", *tasks, DEFERRED])

    def write(line: Line) -> None:
        if any(own.get("decision") == ABSTAIN for own in line.get("tasks", {"": line}).values()):
            name = os.path.relpath(Path(line["image"]).absolute(), folder.resolve())
            table.writerow([inert_path(name), *[""] * len(tasks), "yes"])
            stream.flush()

    return write
