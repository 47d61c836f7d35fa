"""Roboflow's multi-label export: a `_classes.csv` beside the photos of each split."""

from pathlib import Path

from vlmcal import registry
from vlmcal.data.cells import file_name, label
from vlmcal.data.classes import Photo, ask_about, report_unlisted, split_folders
from vlmcal.data.entries import DatasetSpec, Entry, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.tables import read_table

CLASSES = "_classes.csv"


@registry.format("roboflow_csv")
class RoboflowCsv(Format):
    needs, takes = ("question", "classes"), ("other_classes",)
    marker = CLASSES

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        photos = []
        known: set[str] = set()
        for folder, split in split_folders(path):
            file = published_file(folder, [CLASSES], "Roboflow's CSV export")
            for line, row in read_table(file, ["filename"]):
                image = (
                    folder.relative_to(path) / file_name(row.pop("filename"), folder)
                ).as_posix()
                held = [
                    name for name in row if name and label(row[name], f"{file}, {line}: '{name}'")
                ]
                known.update(filter(None, row))
                photos.append(Photo(f"{file}, {line}", image, held, split))
        report_unlisted(path, photos)
        return ask_about(photos, known, dataset, path)
