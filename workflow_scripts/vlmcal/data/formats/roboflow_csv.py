"""Roboflow's multi-label export: a `_classes.csv` beside the photos of each split."""

import re
from pathlib import Path

from vlmcal import registry
from vlmcal.data.cells import file_name, label
from vlmcal.data.classes import Photo, report_unlisted, split_folders
from vlmcal.data.entries import published_file
from vlmcal.data.formats.format import ClassFormat
from vlmcal.data.tables import SEPARATORS, column_name, read_table
from vlmcal.data.text import read_text

CLASSES = "_classes.csv"


@registry.format("roboflow_csv")
class RoboflowCsv(ClassFormat):
    marker = CLASSES

    def photos(self, path: Path) -> tuple[list[Photo], set[str]]:
        photos = []
        known: set[str] = set()
        for folder, split in split_folders(path):
            file = published_file(folder, [CLASSES], "Roboflow's CSV export")
            rows, spelled = read_table(file, ["filename"]), _spellings(file)
            for line, row in rows:
                image = (
                    folder.relative_to(path) / file_name(row.pop("filename"), folder)
                ).as_posix()
                names = {name: spelled.get(name, name) for name in row if name}
                held = [own for n, own in names.items() if label(row[n], f"{file}, {line}: '{n}'")]
                known.update(names.values())
                photos.append(Photo(f"{file}, {line}", image, held, split))
        report_unlisted(path, photos)
        return photos, known


def _spellings(file: Path) -> dict[str, str]:
    """The header's own spelling of each column, whose name the table reader puts in lower case."""
    header = read_text(file).lstrip().partition("\n")[0]
    return {column_name(cell): cell.strip() for cell in re.split(f'[{SEPARATORS}"]', header)}
