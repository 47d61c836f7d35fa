"""Read a table of items without holding its images. A cell gives such an image's name instead."""

import json
import re
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from vlmcal.data import embedded
from vlmcal.data.cells import listed
from vlmcal.data.columns import Columns, Named, check_header, header_marks, image_columns
from vlmcal.data.memo import DigestMemo
from vlmcal.data.tables import MOST_BYTES, SUFFIXES, Row, cell_text, column_name, read_rows_of
from vlmcal.data.text import decode_text
from vlmcal.errors import InputError
from vlmcal.progress import say

BLOCK = 2**22
_LONGEST_START = 2048  # of the text by which base64 is recognised
_START = 200  # the bytes by which a column is seen to hold images
_MARK = "vlmcal-base64-"
_LIFTED = re.compile(rf"{_MARK}(\d+)-(\d+)-")


class ItemRow(NamedTuple):
    place: str
    cells: Row
    images: dict[str, list[str]]  # by column: the paths of files, and the names of embedded images


class ItemTable(NamedTuple):
    columns: Columns
    rows: list[ItemRow]


class Reading(NamedTuple):
    """How a data set's tables are read."""

    named: Named
    asks: bool  # whether the table must hold the questions
    published: bool  # which a table with embedded images always is
    names_classes: bool  # whether a ClassLabel gives its name, and not its number
    memo: DigestMemo
    chosen: dict[tuple[object, ...], Columns]  # by header, so that shards repeat no message

    def columns(self, table: Path, header: list[str], *, holds_images: bool) -> Columns:
        published = self.published or holds_images
        if (key := (published, *header)) not in self.chosen:
            self.chosen[key] = Columns.choose(table, header, self.named, published=published)
        return self.chosen[key]


def read_item_table(table: Path, name: str, reading: Reading) -> ItemTable:
    """`name` is the table's own, with which the names of its embedded images begin."""
    if table.suffix.lower() == ".parquet" and table.is_file():
        with embedded.reading_parquet(table):
            return _from_parquet(table, name, reading)
    check, text = partial(check_header, table, reading.named, reading.asks), None
    if table.is_file() and table.suffix.lower() in {*SUFFIXES} - {".xlsx"}:
        spans = json.loads(reading.memo.derive("base64 spans", table, _find_spans))
        text = decode_text(_without_spans(table, spans), table) if spans else None
    found = read_rows_of(table, header_marks(reading.named, asks=reading.asks), check, text=text)
    header = list(found[0][1])
    pictured = image_columns(header, reading.named)
    holds_images = any(_MARK in row[own] for _, row in found for own in pictured)
    columns = reading.columns(table, header, holds_images=holds_images)
    worded = {own for theirs in columns.of.values() for own in theirs}.difference(pictured)
    unused = [own for own in header if own not in (*worded, *pictured)]
    marks = {
        own: next(filter(None, (_LIFTED.search(row[own]) for _, row in found)), None)
        for own in unused
    }
    starts = {
        own: embedded.read_span(table, int(at[1]), int(at[1]) + _START)
        for own, at in marks.items()
        if at
    }
    others = [own for own, start in starts.items() if embedded.BASE64.match(start)]
    _mind_other_images(table, columns, others, reading.named, holds_images)
    rows = []
    for place, cells in found:
        cells |= {own: _restored(cells[own], table) for own in worded if _MARK in cells[own]}
        rows.append(ItemRow(place, cells, {own: _images(cells[own], name) for own in pictured}))
    return ItemTable(columns, rows)


def _mind_other_images(
    table: Path, columns: Columns, others: list[str], named: Named, holds_images: bool
) -> None:
    """`others` are columns of embedded images that no item uses, so items may be cut short."""
    if not others or isinstance(named.get("image"), list):
        return
    used = ", ".join(columns.of["image"])
    message = (
        f"{table}: the column '{others[0]}' holds images too. If questions do not need them, write "
        f"'columns: {{image: [{used}]}}'. If they do, list it there as well, and leave out such "
        "items with 'skip: several_images'."
    )
    if holds_images and "image" not in named:
        raise InputError(message)
    say(f"warning: {message}")


def _find_spans(table: Path) -> str:
    """Where in a text file each stretch of base64 starts and ends."""
    spans, buffer, offset, searched = [], b"", 0, 0
    with table.open("rb") as file:
        while True:
            block = file.read(max(BLOCK, len(buffer)))
            buffer += block
            resume = max(searched, len(buffer) - _LONGEST_START)
            for found in embedded.BASE64.finditer(buffer, searched):
                if block and found.end() >= len(buffer) - 1:  # it may go on in the next block
                    resume = found.start()
                    break
                spans.append((offset + found.start(), offset + found.end()))
                resume = max(resume, found.end())
            if not block:
                return json.dumps(spans)
            searched = min(1, resume)  # one byte is kept, to show what a stretch comes after
            buffer, offset = buffer[resume - searched :], offset + resume - searched


def _without_spans(table: Path, spans: list[list[int]]) -> bytes:
    """The file with a short mark in place of each span, which is not read."""
    if table.stat().st_size - sum(end - start for start, end in spans) > MOST_BYTES:
        raise InputError(f"{table}: the limit is {MOST_BYTES / 1e6:,.0f} MB, apart from images")
    parts = []
    with table.open("rb", buffering=0) as file:
        for start, end in spans:
            parts += [file.read(start - file.tell()), f"{_MARK}{start}-{end}-".encode()]
            file.seek(end)
        return b"".join([*parts, file.read()])


def _restored(cell: str, table: Path) -> str:
    def original(mark: re.Match[str]) -> str:
        return embedded.read_span(table, int(mark[1]), int(mark[2])).decode()

    return _LIFTED.sub(original, cell)


def _images(cell: str, table: str) -> list[str]:
    if spans := _LIFTED.findall(cell):
        return [embedded.in_span(table, int(start), int(end)) for start, end in spans]
    if len(cell) > 64 and embedded.BASE64.search(cell.encode(errors="replace")):
        raise InputError(f"{table} holds images in base64. Save it as CSV or TSV in UTF-8.")
    parts = listed(cell)
    return [part for part in ([cell] if parts is None else parts) if part]


def _from_parquet(table: Path, name: str, reading: Reading) -> ItemTable:
    import pyarrow.parquet as pq

    with pq.ParquetFile(table) as file:
        schema, count = file.schema_arrow, file.metadata.num_rows
        leaves = [file.schema.column(number) for number in range(len(file.schema))]
    written = {column_name(own): own for own in schema.names}
    if twice := Counter(map(column_name, schema.names)) - Counter(list(written)):
        raise InputError(f"{table}: two columns are named {min(twice)!r}. Rename one.")
    check_header(table, reading.named, reading.asks, list(written))
    images = {
        own: _parquet_images(table, name, written[own], leaves, reading.memo)
        for own in image_columns(list(written), reading.named)
    }
    holds_images = any(
        embedded.table_of(image) for own in images.values() for row in own.values() for image in row
    )
    columns = reading.columns(table, list(written), holds_images=holds_images)
    wanted = {own for theirs in columns.of.values() for own in theirs}.difference(images)
    others = [
        own
        for own in written
        if own not in (*wanted, *images)
        and any(_holds_image(table, n, reading.memo) for n in _leaves_of(written[own], leaves))
    ]
    _mind_other_images(table, columns, others, reading.named, holds_images)
    wanted |= {"index"} & written.keys()
    frame = pl.read_parquet(table, columns=[written[own] for own in wanted], glob=False)
    classes = _class_names(schema.metadata or {})
    if not reading.names_classes:
        classes.pop(written[columns.of["answer"][0]], None)
    rows = []
    for number, values in zip(range(1, count + 1), frame.iter_rows(named=True), strict=True):
        cells = {column_name(own): _text(value, classes.get(own)) for own, value in values.items()}
        row = ItemRow(f"row {number}", cells, {own: images[own].get(number, []) for own in images})
        if any(cells.values()) or any(row.images.values()):
            rows.append(row)
    return ItemTable(columns, rows)


def _leaves_of(column: str, leaves: list[Any]) -> dict[int, Any]:
    """The column's physical columns of bytes or text, by their numbers."""
    return {
        number: leaf
        for number, leaf in enumerate(leaves)
        if (leaf.path == column or leaf.path.startswith(f"{column}."))
        and leaf.physical_type == "BYTE_ARRAY"
    }


def _holds_image(table: Path, leaf: int, memo: DigestMemo) -> bool:
    """Whether the first value in a physical column begins like an image, or like one in base64."""

    def look(_: Path) -> str:
        start = next((own[:_START] for _, own in embedded.column_values(table, leaf) if own), b"")
        found = embedded.BASE64.search(start) or embedded.BASE64.match(b64encode(start))
        return "image" if found or start[128:132] == b"DICM" else "other"

    return memo.derive(f"kind of column {leaf}", table, look) == "image"


def _parquet_images(
    table: Path, name: str, column: str, leaves: list[Any], memo: DigestMemo
) -> dict[int, list[str]]:
    """Each row's images. A path beside an image's bytes says only where that once came from."""
    own = _leaves_of(column, leaves)
    own = {number: leaf for number, leaf in own.items() if leaf.name in ("bytes", "path")} or own
    images: dict[int, list[str]] = {}
    for number in sorted(own, key=lambda number: own[number].name == "bytes"):
        found: dict[int, list[str]] = defaultdict(list)
        for row, text in _survey(table, number, own[number].logical_type.type == "STRING", memo):
            found[row] += (
                [embedded.in_row(name, row, number)] if text is None else _images(text, "")
            )
        images |= {row: new for row, new in found.items() if len(new) >= len(images.get(row, []))}
    for leaf in own.values():
        if leaf.name == "path" and leaf.max_repetition_level:
            images = _with_all_elements(images, table, leaf.path)
    if not own:  # such as photos that are named by numbers
        cells = pl.read_parquet(table, columns=[column], glob=False).to_series().to_list()
        images = {row: _images(cell_text(cell), "") for row, cell in enumerate(cells, 1)}
    return images


def _with_all_elements(
    images: dict[int, list[str]], table: Path, leaf: str
) -> dict[int, list[str]]:
    """A list may give one image by its bytes and the next by its path, and so has two."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(table) as file:
        cells = file.read([leaf]).column(0).to_pylist()
    for row, cell in enumerate(cells, 1):
        if isinstance(cell, list) and row in images:
            images[row] += images[row][:1] * (sum(map(bool, cell)) - len(images[row]))
    return images


def _survey(
    table: Path, leaf: int, is_text: bool, memo: DigestMemo
) -> list[tuple[int, str | None]]:
    """Each value's row, with None for an image, and otherwise with its text."""

    def values() -> Iterator[tuple[int, str | None]]:
        for row, value in embedded.column_values(table, leaf):
            if not is_text:
                yield from [(row, None)] * bool(value)
            elif count := sum(1 for _ in embedded.BASE64.finditer(value)):
                yield from [(row, None)] * count
            else:
                yield row, value.decode().strip()

    return list(json.loads(memo.derive(f"column {leaf}", table, lambda _: json.dumps([*values()]))))


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """The names of each column that the `datasets` library has saved as a ClassLabel."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    return {
        column: feature["names"]
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and "names" in feature
    }


def _text(value: Any, classes: list[str] | None) -> str:
    """A ClassLabel of -1 is one that was withheld."""
    if classes and isinstance(value, int):
        value = classes[value] if 0 <= value < len(classes) else None
    return cell_text(value)
