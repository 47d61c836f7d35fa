"""Roboflow's multi-label export: a `_classes.csv` beside the photos of each split."""

from pathlib import Path

from vlmcal.data.classes import Photo, ask_about, split_folders
from vlmcal.data.entries import Entry, Spec, published_file
from vlmcal.data.tables import read_table
from vlmcal.errors import InputError


def image_folder(path: Path) -> Path:
    return path


def read(path: Path, spec: Spec) -> list[Entry]:
    photos = []
    known: set[str] = set()
    for folder, split in split_folders(path):
        file = published_file(folder, ["_classes.csv"], "Roboflow's CSV export")
        for line, row in read_table(file, ["filename"]):
            image = (folder.relative_to(path) / row.pop("filename")).as_posix()
            for name in (name for name in row if name and row[name] not in ("0", "1")):
                raise InputError(f"{file}, {line}: '{name}' is {row[name]!r}. Make it 0 or 1.")
            known.update(filter(None, row))
            photos.append(Photo(f"{file}, {line}", image, [n for n in row if row[n] == "1"], split))
    return ask_about(photos, known, spec, path)
