"""A user's own table of images and answers, for a study or for a decider."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from vlmcal import registry
from vlmcal.data.cells import file_name, listed
from vlmcal.data.entries import DatasetSpec, Entry
from vlmcal.data.formats.format import Format
from vlmcal.data.options import LETTERS, are_unrelated
from vlmcal.data.table_answers import Answered, read_answers
from vlmcal.data.tables import Row, read_table
from vlmcal.paths import with_home
from vlmcal.progress import say

OPTIONAL = ("alternatives", "id", "split", "family", "source", "paraphrase", "group", "options")


@registry.format("table")
class Table(Format):
    takes = ("question",)

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        required = ["answer"] if dataset.question else ["answer", "question"]
        rows = read_rows(path, required, OPTIONAL, path.parent / with_home(dataset.images or ""))
        entries = [
            replace(entry, question=entry.question or dataset.question or "", options=_options(row))
            for entry, row in rows
        ]
        if any(e.options for e in entries) and not dataset.answers and are_unrelated(entries):
            say(f"warning: {path}: its options are ignored, because no answer names one of them")
            entries = [replace(entry, options=()) for entry in entries]
        plain = [Answered(e.place, e.question, e.answer) for e in entries if not e.options]
        answers = iter(read_answers(plain))
        return [e if e.options else replace(e, answer=next(answers)) for e in entries]


def _options(row: Row) -> tuple[str, ...]:
    if cell := row.get("options"):
        parts = listed(cell)
        options = [part.strip() for part in (cell.split("|") if parts is None else parts)]
    else:
        columns = list(takewhile(row.__contains__, LETTERS.lower()))
        options = [row[column] for column in columns] if len(columns) > 1 else []
    while options and not options[-1]:
        options.pop()
    return tuple(options)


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
