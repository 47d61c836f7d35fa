"""A user's own table of images, questions and answers."""

import re
from pathlib import Path

from vlmcal.data.answers import normalise
from vlmcal.data.cells import file_name, yes_or_no
from vlmcal.data.entries import Entry, Spec
from vlmcal.data.tables import read_table
from vlmcal.errors import InputError
from vlmcal.paths import with_home

OPTIONAL = ("alternatives", "id", "split", "family", "source", "paraphrase", "group")
_ASKS_OPENLY = re.compile(r"\W*(?:\w+ )?(how|what|which|where|when|who|why|count)\b", re.IGNORECASE)
_ASKS_YES_OR_NO = re.compile(
    r"\W*(is|are|was|were|do|does|did|has|have|can|could|will|would|should)\b(?!.* or )",
    re.IGNORECASE,
)


def image_folder(path: Path) -> Path:
    return path.parent


def read(path: Path, spec: Spec) -> list[Entry]:
    required = ["image", "answer", *["question"] * (not spec["question"])]
    rows = read_table(path, required, optional=OPTIONAL)
    folder = path.parent / with_home(spec["images"] or "")
    only_labels = all(map(yes_or_no, {row["answer"] for _, row in rows} - {""}))
    return [
        Entry(
            place=f"{path}, {place}",
            image=file_name(row["image"], folder),
            question=(question := row.get("question") or spec["question"] or ""),
            answer=_answer(row["answer"], question, only_labels, f"{path}, {place}"),
            alternatives=tuple(row.get("alternatives", "").split("|")),
            item_id=row.get("id") or None,
            split=row.get("split", "").lower() or None,
            family=row.get("family") or None,
            source=row.get("source") or None,
            paraphrase=row.get("paraphrase") or None,
            group=row.get("group") or None,
        )
        for place, row in rows
    ]


def _answer(cell: str, question: str, only_labels: bool, place: str) -> str:
    """A 1 is a yes after "Is there...?", and a count after "How many...?"."""
    label = yes_or_no(cell)
    if label is None or normalise(cell) in ("yes", "no", "true", "false"):
        return label or cell
    if _ASKS_YES_OR_NO.match(question):
        return label
    if _ASKS_OPENLY.match(question):
        return re.sub(r"[.,]00?$", "", cell)  # but 1,000 may be a thousand
    if only_labels:
        return label
    raise InputError(
        f"{place}: the answer {cell!r} could mean {label}, or itself. Write '{label}', or the "
        "answer in words."
    )
