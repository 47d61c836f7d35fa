"""GQA's verify questions (Hudson and Manning, 2019). Its logical yes/no questions are left out."""

from pathlib import Path

from vlmcal import registry
from vlmcal.data.entries import DatasetSpec, Entry, expecting, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.text import parse_json, read_text

NAMES = ["testdev_balanced_questions.json"]


@registry.format("gqa")
class Gqa(Format):
    credit = "GQA, by Hudson and Manning (2019)"

    def image_folder(self, path: Path) -> Path:
        return (path if path.is_dir() else path.parent) / "images"

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        file = published_file(path, NAMES, "GQA's questions and images") if path.is_dir() else path
        records = parse_json(read_text(file), str(file))
        with expecting("a file of GQA questions", file):
            return [
                Entry(
                    place=f"{file}, question {key}",
                    image=f"{record['imageId']}.jpg",
                    question=record["question"],
                    answer=record["answer"],
                    item_id=key,
                    group=record["imageId"],
                )
                for key, record in records.items()
                if record["types"]["structural"] == "verify"
            ]
