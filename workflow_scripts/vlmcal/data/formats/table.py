"""A user's own table of images, questions and answers."""

from pathlib import Path

from vlmcal.data.cells import file_name
from vlmcal.data.entries import Entry, Spec
from vlmcal.data.table_answers import Answered, read_answers
from vlmcal.data.tables import read_table
from vlmcal.paths import with_home

OPTIONAL = ("alternatives", "id", "split", "family", "source", "paraphrase", "group")


def image_folder(path: Path) -> Path:
    return path.parent


def read(path: Path, spec: Spec) -> list[Entry]:
    required = ["image", "answer", *["question"] * (not spec["question"])]
    rows = read_table(path, required, optional=OPTIONAL)
    folder = path.parent / with_home(spec["images"] or "")
    asked = [
        Answered(f"{path}, {place}", row.get("question") or spec["question"] or "", row["answer"])
        for place, row in rows
    ]
    return [
        Entry(
            place=place,
            image=file_name(row["image"], folder),
            question=question,
            answer=answer,
            alternatives=tuple(row.get("alternatives", "").split("|")),
            item_id=row.get("id") or None,
            split=row.get("split", "").lower() or None,
            family=row.get("family") or None,
            source=row.get("source") or None,
            paraphrase=row.get("paraphrase") or None,
            group=row.get("group") or None,
        )
        for (_, row), (place, question, _), answer in zip(
            rows, asked, read_answers(asked), strict=True
        )
    ]
