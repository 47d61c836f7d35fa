"""A user's own table of images, questions and answers."""

from pathlib import Path

from vlmcal.data.entries import Entry, Spec
from vlmcal.data.tables import read_table


def image_folder(path: Path) -> Path:
    return path.parent


def read(path: Path, spec: Spec) -> list[Entry]:
    return [
        Entry(
            place=f"{path}, {place}",
            image=row["image"],
            question=row["question"],
            answer=row["answer"],
            alternatives=tuple(row.get("alternatives", "").split("|")),
            item_id=row.get("id") or None,
            split=row.get("split", "").lower() or None,
            family=row.get("family") or None,
            source=row.get("source") or None,
            paraphrase=row.get("paraphrase") or None,
            group=row.get("group") or None,
        )
        for place, row in read_table(path, ["image", "question", "answer"])
    ]
