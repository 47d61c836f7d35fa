"""A table of images and answers, as a user writes it or as a benchmark is published."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from vlmcal import registry
from vlmcal.data.assignment import OTHER_SPLIT_NAMES
from vlmcal.data.cells import file_name
from vlmcal.data.columns import Columns
from vlmcal.data.embedded import table_of
from vlmcal.data.entries import DatasetSpec, Entry
from vlmcal.data.formats.format import Format
from vlmcal.data.item_tables import ItemRow, Reading, read_item_table
from vlmcal.data.options import CIRCULAR_STEP, PRINTED_GAP, are_unrelated, options_of
from vlmcal.data.shards import folder_of, table_files
from vlmcal.data.table_answers import Answered, read_answers
from vlmcal.data.tables import Row, read_table
from vlmcal.paths import with_home
from vlmcal.progress import say


@registry.format("table")
class Table(Format):
    takes: ClassVar[Sequence[str]] = ("question", "columns")

    def files(self, path: Path, dataset: DatasetSpec) -> list[Path]:
        return table_files(path)

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        reading = Reading(
            named=dataset.columns or {},
            asks=not dataset.question,
            published=self.is_on_hub,
            names_classes=dataset.answers != "index",
            memo=self.digest_memo,
            chosen={},
        )
        hinted = [
            pair
            for file in self.files(path, dataset)
            for pair in _entries_of(file, folder_of(path), dataset, reading)
        ]
        plain = [Answered(e.place, e.question, e.answer) for e, _ in hinted if not e.options]
        answers = iter(read_answers(plain))
        return [
            replace(
                entry,
                question=f"{hint}\n{entry.question}" if hint and entry.question else entry.question,
                answer=entry.answer if entry.options else next(answers),
            )
            for entry, hint in hinted
        ]


def read_rows(
    table: Path, required: Sequence[str], optional: Sequence[str], images: Path
) -> list[tuple[Entry, Row]]:
    """Each row as an entry, with its answer as it is written, and beside it all its cells."""
    return [
        (_entry(f"{table}, {place}", row, [file_name(row["image"], images)]), row)
        for place, row in read_table(table, ["image", *required], optional=optional)
    ]


def _entry(place: str, row: Row, images: list[str], options: tuple[str, ...] = ()) -> Entry:
    return Entry(
        place=place,
        image=images[0] if images else "",
        more_images=tuple(images[1:]),
        question=row.get("question", ""),
        options=options,
        answer=row.get("answer", ""),
        alternatives=tuple(row.get("alternatives", "").split("|")),
        item_id=row.get("id") or None,
        split=row.get("split", "").lower() or None,
        family=row.get("family") or None,
        source=row.get("source") or None,
        paraphrase=row.get("paraphrase") or None,
        group=row.get("group") or None,
    )


def _entries_of(
    file: Path, base: Path, dataset: DatasetSpec, reading: Reading
) -> list[tuple[Entry, str]]:
    """Each entry with its hint. Images are named from `base`, or from the data set's `images`."""
    within = file.absolute().relative_to(base.absolute())
    name = str(file.absolute()) if dataset.images else within.as_posix()
    folder = base / with_home(dataset.images) if dataset.images else file.parent
    columns, rows = read_item_table(file, name, reading)
    if not (columns.is_benchmark or dataset.answers):
        columns = _plain(columns, rows, file)

    def named(image: str) -> str:
        if table_of(image):
            return image
        own = file_name(image, folder)
        return own if dataset.images or within.name == name else (within.parent / own).as_posix()

    entries, by_index, renamed = [], _by_index(rows), set()
    for row in rows:
        cells = {ours: row.cells.get(own[0], "") for ours, own in columns.of.items() if own}
        cells["question"] = cells.get("question") or dataset.question or ""
        if columns.is_benchmark and (split := cells.get("split", "").lower()) in OTHER_SPLIT_NAMES:
            cells["split"] = OTHER_SPLIT_NAMES[split]
            renamed.add(split)
        images = [*map(named, _images(row, columns, by_index, folder))]
        options = options_of(row.cells, columns.of["options"])
        entries.append(_entry(f"{file}, {row.place}", cells, images, options))
    if renamed:
        say(f"note: {file}: the split '{min(renamed)}' counts as dev")
    entries = _with_circular_groups(entries, rows, file) if by_index else entries
    hints = ((row.cells[own] for own in columns.of["hint"]) for row in rows)
    joined = ["\n".join(hint for hint in own if hint not in ("", PRINTED_GAP)) for own in hints]
    return list(zip(entries, joined, strict=True))


def _plain(columns: Columns, rows: list[ItemRow], file: Path) -> Columns:
    """In a plain table of photos, a column named like a benchmark's may be anything."""
    offered = [
        (row.cells[columns.of["answer"][0]], options)
        for row in rows
        if (options := options_of(row.cells, columns.of["options"]))
    ]
    if offered and not are_unrelated(offered):
        return columns
    if offered:
        say(f"warning: {file}: its options are ignored, because no answer names one of them")
    extra = {"hint": columns.of["hint"], "image": columns.of["image"][1:]}
    for ours, theirs in extra.items():
        if any(row.images.get(own) or row.cells.get(own) for row in rows for own in theirs):
            say(
                f"warning: {file}: the column '{theirs[0]}' is ignored. If it belongs to the "
                f"question, write 'columns: {{{ours}: {theirs[0]}}}'."
            )
    return replace(
        columns, of=columns.of | {"hint": [], "options": [], "image": columns.of["image"][:1]}
    )


def _by_index(rows: list[ItemRow]) -> dict[str, list[str]]:
    """The embedded images of each row that has VLMEvalKit's column `index`."""
    held = ((row, [own for images in row.images.values() for own in images]) for row in rows)
    return {
        _whole(row.cells["index"]): images
        for row, images in held
        if row.cells.get("index") and any(map(table_of, images))
    }


def _whole(index: str) -> str:
    return index.removesuffix(".0")  # as pandas writes a column of numbers with gaps


def _images(
    row: ItemRow, columns: Columns, by_index: dict[str, list[str]], folder: Path
) -> list[str]:
    """To save room, VLMEvalKit lets a cell give the index of another row with the same image."""
    images: list[str] = []
    for cell in (cell for column in columns.of["image"] for cell in row.images[column]):
        if "|" in cell and not table_of(cell) and not (folder / cell).is_file():
            images += filter(None, map(str.strip, cell.split("|")))
        elif not (by_index and cell in (PRINTED_GAP, "None")):
            images += by_index.get(_whole(cell), [cell])
    return images


def _with_circular_groups(entries: list[Entry], rows: list[ItemRow], file: Path) -> list[Entry]:
    """A copy joins its original's group, even if its picture was encoded again."""
    indices = [_whole(row.cells["index"]) for row in rows]
    numbers = [int(own) if re.fullmatch(r"[0-9]{1,18}", own) else -1 for own in indices]
    originals = {n: e for n, e in zip(numbers, entries, strict=True) if 0 <= n < CIRCULAR_STEP}
    copies = {
        position: original
        for position, (number, entry) in enumerate(zip(numbers, entries, strict=True))
        if number >= CIRCULAR_STEP
        and (original := originals.get(number % CIRCULAR_STEP))
        and original.question == entry.question
    }
    if copies:
        say(
            f"note: {file}: {len(copies)} rows repeat another with its options rotated. Each is "
            "an item, in the group of its original"
        )
    return [
        replace(entry, group=entry.group or copies[n].group or copies[n].image)
        if n in copies
        else entry
        for n, entry in enumerate(entries)
    ]
