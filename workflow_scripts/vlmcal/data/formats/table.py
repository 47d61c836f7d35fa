"""A user's own table of images and answers, for a study or for a decider."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vlmcal import registry
from vlmcal.data.cells import file_name
from vlmcal.data.entries import DatasetSpec, Entry
from vlmcal.data.formats.format import Format
from vlmcal.data.table_answers import Answered, read_answers
from vlmcal.data.tables import Row, read_table
from vlmcal.paths import with_home

OPTIONAL = ("alternatives", "id", "split", "family", "source", "paraphrase", "group")


@registry.format("table")
class Table(Format):
    takes = ("question",)

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        required = ["answer"] if dataset.question else ["answer", "question"]
        rows = read_rows(path, required, OPTIONAL, path.parent / with_home(dataset.images or ""))
        asked = [
            Answered(entry.place, entry.question or dataset.question or "", entry.answer)
            for entry, _ in rows
        ]
        return [
            replace(entry, question=question, answer=answer)
            for (entry, _), (_, question, _), answer in zip(
                rows, asked, read_answers(asked), strict=True
            )
        ]


def read_rows(
    table: Path, required: Sequence[str], optional: Sequence[str], images: Path
) -> list[tuple[Entry, Row]]:
    """Each row as an entry, with its answer as it is written, and beside it all its cells."""
    return [
        (
            Entry(
                place=f"{table}, {place}",
                image=file_name(row["image"], images),
                question=row.get("question", ""),
                answer=row.get("answer", ""),
                alternatives=tuple(row.get("alternatives", "").split("|")),
                item_id=row.get("id") or None,
                split=row.get("split", "").lower() or None,
                family=row.get("family") or None,
                source=row.get("source") or None,
                paraphrase=row.get("paraphrase") or None,
                group=row.get("group") or None,
            ),
            row,
        )
        for place, row in read_table(table, ["image", *required], optional=optional)
    ]
