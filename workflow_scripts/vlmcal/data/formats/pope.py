"""POPE's object presence questions about COCO images (Li et al., 2023)."""

import re
from pathlib import Path

from vlmcal import registry
from vlmcal.data.entries import DatasetSpec, Entry, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.tables import read_table

NAMES = ["output/coco/coco_pope_adversarial.json", "coco_pope_adversarial.json"]
_OBJECT = re.compile(r"Is there (an? .+) in the \w+\?")


@registry.format("pope")
class Pope(Format):
    credit = "POPE, by Li et al. (2023), on COCO's images"

    def image_folder(self, path: Path) -> Path:
        return (path if path.is_dir() else path.parent) / "val2014"

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        file = published_file(path, NAMES, "github.com/RUCAIBox/POPE") if path.is_dir() else path
        return [
            Entry(
                place=f"{file}, {place}",
                image=row["image"],
                question=row["text"],
                answer=row["label"],
                item_id=row["question_id"],
                group=row["image"],
                subject=named[1] if (named := _OBJECT.fullmatch(row["text"])) else None,
            )
            for place, row in read_table(file, ["question_id", "image", "text", "label"], ".jsonl")
        ]
