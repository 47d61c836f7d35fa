"""The test questions of VQA-RAD (Lau et al., 2018)."""

from pathlib import Path

from vlmcal.data.entries import Entry, Spec, published_file
from vlmcal.data.tables import read_table


def image_folder(path: Path) -> Path:
    return path / "VQA_RAD Image Folder"


def read(path: Path, spec: Spec) -> list[Entry]:
    names = ["VQA_RAD Dataset Public.json", "VQA_RAD_Dataset_Public.json"]
    file = published_file(path, names, "the archive from https://osf.io/89kps/")
    columns = ["qid", "phrase_type", "image_name", "question", "answer"]
    return [
        Entry(
            place=f"{file}, {place}",
            image=row["image_name"],
            question=row["question"],
            answer=row["answer"],
            item_id=row["qid"],
            split="test",
        )
        for place, row in read_table(file, columns)
        if row["phrase_type"].startswith("test")
    ]
