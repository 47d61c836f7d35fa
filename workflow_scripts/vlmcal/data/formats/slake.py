"""The English test questions of SLAKE (Liu et al., 2021)."""

from pathlib import Path

from vlmcal.data.entries import Entry, Spec, published_file
from vlmcal.data.tables import read_table


def image_folder(path: Path) -> Path:
    return path / "imgs"


def read(path: Path, spec: Spec) -> list[Entry]:
    file = published_file(path, ["test.json"], "the archive from https://www.med-vqa.com/slake/")
    return [
        Entry(
            place=f"{file}, {place}",
            image=row["img_name"],
            question=row["question"],
            answer=row["answer"],
            item_id=row["qid"],
            split="test",
        )
        for place, row in read_table(file, ["qid", "q_lang", "img_name", "question", "answer"])
        if row["q_lang"] == "en"
    ]
