"""Open Images' verified image-level labels, for the images that have been downloaded.

A photo is a yes if any of the classes is verified present, and a no if none is and at least one
is verified absent. A class without a row was never checked, so such a photo is not asked about.
"""

from pathlib import Path

import polars as pl

from vlmcal import registry
from vlmcal.data.entries import DatasetSpec, Entry, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.tables import read_table
from vlmcal.errors import InputError, suggest

COLUMNS = {"ImageID": pl.String, "LabelName": pl.String, "Confidence": pl.Float64}


@registry.format("open_images")
class OpenImages(Format):
    credit = "Open Images, with its verified labels"
    needs = ("question", "classes")

    def image_folder(self, path: Path) -> Path:
        return path.parent / "images"

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give the CSV file of image-level labels.")
        wanted = _class_ids(path.parent, dataset.classes or [])
        try:  # lazily, because the training labels fill gigabytes
            labels = pl.scan_csv(path, schema_overrides=COLUMNS, glob=False).select(*COLUMNS)
            rows = labels.filter(pl.col("LabelName").is_in(wanted)).collect()
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"{path}: not Open Images' labels ({cause}). Check the path."
            ) from None
        if not set(rows["Confidence"]) <= {0.0, 1.0}:
            raise InputError(
                f"{path} holds confidences other than 0 and 1. Use the verified labels."
            )

        folder = path.parent / (dataset.images or "images")
        present = {file.stem for file in folder.glob("*.jpg")}
        verified = rows.group_by("ImageID").agg(pl.col("Confidence").max()).sort("ImageID").rows()
        entries = [
            Entry(
                f"{path}, {name}",
                f"{name}.jpg",
                dataset.question or "",
                "yes" if yes else "no",
                group=name,
            )
            for name, yes in verified
            if name in present
        ]
        if verified and not entries:
            raise InputError(
                f"{folder} holds none of the {len(verified)} images that have these labels, such "
                f"as {verified[0][0]}.jpg. Download some into it, or name their folder with "
                "'images'."
            )
        return entries


def _class_ids(folder: Path, classes: list[str]) -> list[str]:
    file = published_file(folder, ["oidv7-class-descriptions.csv"], "Open Images' class names")
    ids: dict[str, list[str]] = {}  # a few names belong to several classes
    for _, row in read_table(file, ["labelname", "displayname"]):
        for name in (row["labelname"], row["displayname"]):
            ids.setdefault(name.casefold(), []).append(row["labelname"])
    for name in classes:
        if name.casefold() not in ids:
            raise InputError(f"{file} has no class '{name}'. {suggest(name, ids)}")
    return [class_id for name in classes for class_id in ids[name.casefold()]]
