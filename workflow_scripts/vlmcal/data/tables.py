"""The one table reader. Every cell stays text, so `007` and `NA` keep their meaning."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from vlmcal.data.text import parse_json, read_text, refuse_if_larger
from vlmcal.errors import InputError
from vlmcal.progress import say

Row = dict[str, str]
Record = tuple[str, Iterable[tuple[str, Any]]]  # its place, and its cells by header
Line = tuple[str, Sequence[Any]]
Check = Callable[[list[str]], None]  # raises an InputError for a header that will not do
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
SEPARATORS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 50
MOST_BYTES = 2 * 10**9


class Listed(str):
    """A cell that holds a list. As text it has | between its parts, which may hold a | too."""

    parts: tuple[str, ...]

    def __new__(cls, parts: Iterable[str]) -> Self:
        own = tuple(parts)
        cell = super().__new__(cls, "|".join(own))
        cell.parts = own
        return cell


class Header(NamedTuple):
    known: int  # how many of the columns that were looked for it has
    names: list[str]
    lines: int  # up to and including itself

    def rank(self) -> tuple[int, int]:
        return self.known, len(self.names)


def read_table(
    path: Path, required: Sequence[str], kind: str = "", *, optional: Sequence[str] = ()
) -> list[tuple[str, Row]]:
    """Each non-empty row, after the place where a person would find it, such as "line 7".

    The header is the first line with all the `required` columns, under whichever separator gives
    them. `kind` stands in for the suffix of a file that is published under a misleading one.
    """
    rows = read_rows_of(path, required, partial(_refuse_if_missing, path, required), kind)
    warn_of_near_misses(path, [*required, *optional], list(rows[0][1]))
    return rows


def read_rows_of(
    path: Path, expected: Sequence[str], check: Check, kind: str = "", *, text: str | None = None
) -> list[tuple[str, Row]]:
    """Like `read_table`, but the header is the line with the most of the `expected` columns.

    `text` stands in for the file's own.
    """
    suffix = kind or path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: not a file. Give the path of the table itself.")
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: unknown kind of table. Save it as {', '.join(SUFFIXES)}.")
    if text is None:
        refuse_if_larger(path, MOST_BYTES)
    if suffix == ".xlsx":
        found = _workbook(path, expected, check)
    elif suffix == ".parquet":
        found = _parquet(path)
    elif "json" in suffix:
        found = _json(path, text or read_text(path), lines=suffix != ".json")
    else:
        found = _delimited(path, text or read_text(path), expected, check)

    rows = [(place, _clean(cells, path, place)) for place, cells in found]
    rows = [(place, row) for place, row in rows if any(row.values())]
    if not rows:
        raise InputError(f"{path}: the table has no rows. Add one under the header.")
    columns = dict.fromkeys((column for _, row in rows for column in row), "")
    check(list(columns))
    return [(place, columns | row) for place, row in rows]


def column_name(header: Any) -> str:
    return " ".join(cell_text(header).lower().split())


def _refuse_if_missing(path: Path, required: Sequence[str], columns: list[str]) -> None:
    if missing := [column for column in required if column not in columns]:
        has = ", ".join(repr(column[:40]) for column in columns[:30] if column) or "none"
        raise InputError(
            f"{path}: no column named {' or '.join(map(repr, missing))}; it has {has}. "
            "Check the header."
        )


def warn_of_near_misses(path: Path, known: list[str], columns: list[str]) -> None:
    absent = [name for name in known if name not in columns]
    for column in (column for column in columns if column not in known):
        longer = [name for name in absent if column.startswith((f"{name}_", f"{name} "))]
        for name in (longer or get_close_matches(column, absent, cutoff=0.8))[:1]:
            say(f"warning: {path}: the column {column!r} is ignored. Did you mean '{name}'?")


def _find_header(lines: Iterable[Line], required: Sequence[str]) -> Header:
    """The first line with the most of the required columns, or with none of them the widest."""
    best = Header(-1, [], 0)
    for number, (_, cells) in enumerate(islice(lines, MOST_LINES_ABOVE_HEADER + 1), 1):
        names = [column_name(cell) for cell in cells]
        own = Header(len({*required} & {*names}), names, number)
        best = max(best, own, key=Header.rank)
        if best.known == len(required):
            break
    return best


def _under(header: list[str], lines: Iterator[Line], path: Path) -> Iterator[Record]:
    width = len(header)
    while not header[width - 1]:
        width -= 1
    for place, cells in lines:
        if any(map(cell_text, cells[len(header) :])):
            raise InputError(
                f"{path}, {place}: {len(cells)} cells under a header of {width}. A cell that "
                "holds the separator, a decimal comma included, needs double quotes."
            )
        if any(map(cell_text, cells[width:])):
            raise InputError(f"{path}, {place}: a cell lies under no header. Name its column.")
        if column_name(next(iter(cells), "")) != header[0] or [*map(column_name, cells)] != header:
            yield place, zip(header, [*cells, *[""] * width], strict=False)


def _delimited(path: Path, text: str, required: Sequence[str], check: Check) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def lines(separator: str, *, strict: bool) -> Iterator[Line]:
        source = io.StringIO(text, newline=None)
        spaced = separator != "\t"
        reader = csv.reader(source, delimiter=separator, skipinitialspace=spaced, strict=strict)
        try:
            yield from ((f"line {reader.line_num}", cells) for cells in reader)
        except csv.Error as error:
            if strict:
                raise InputError(
                    f"{path}, line {reader.line_num}: {error}. Check the quotes."
                ) from None

    headers = {sep: _find_header(lines(sep, strict=False), required) for sep in SEPARATORS}
    separator = max(headers, key=lambda sep: headers[sep].rank())
    check(header := headers[separator].names)
    body = islice(lines(separator, strict=True), headers[separator].lines, None)
    return _under(header, _watching_quotes(body, separator, len(header), path), path)


def _watching_quotes(
    lines: Iterator[Line], separator: str, width: int, path: Path
) -> Iterator[Line]:
    """Two stray quotes make one valid cell of all the rows between them."""
    warned = width < 2
    for place, cells in lines:
        if not warned and "\n" in (joined := separator.join(cells)):
            parts = joined.split("\n")
            if warned := all(part.count(separator) >= width - 1 for part in parts):
                say(
                    f"warning: {path}, {place}: the {len(parts)} lines that end here look like "
                    "rows, but quotes join them into one. Check for a stray quote."
                )
        yield place, cells


def _workbook(path: Path, required: Sequence[str], check: Check) -> Iterator[Record]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        loaded = (
            book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string")
            for n in book.sheet_names
        )
        frames = {sheet.name: sheet.to_polars() for sheet in loaded}
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: not a readable workbook ({cause}). Save it again.") from None
    lines = {
        name: [(f"sheet {name}, row {n}", row) for n, row in enumerate(frame.rows(), 1)]
        for name, frame in frames.items()
    }
    headers = {name: _find_header(own, required) for name, own in lines.items()}
    best = max(headers.values(), key=Header.rank)
    check(best.names)
    name, *others = (name for name, header in headers.items() if header.known == best.known)
    if others:
        raise InputError(
            f"{path}: the sheets '{name}' and '{others[0]}' both hold such a table. Keep one."
        )
    return _under(headers[name].names, iter(lines[name][headers[name].lines :]), path)


def _json(path: Path, text: str, *, lines: bool) -> Iterator[Record]:
    if lines:
        filled = ((f"line {n}", line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
        records = [(place, parse_json(line, f"{path}, {place}")) for place, line in filled]
    else:
        parsed = parse_json(text, str(path))
        if not isinstance(parsed, list):
            raise InputError(f"{path}: expected a JSON list with one object for each row.")
        records = [(f"record {n}", record) for n, record in enumerate(parsed, 1)]
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, {place}: expected a JSON object with one key a column.")
        yield place, [(column_name(header), value) for header, value in record.items()]


def _parquet(path: Path) -> Iterator[Record]:
    try:
        frame = pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}).") from None
    header = [column_name(name) for name in frame.columns]
    for number, row in enumerate(frame.iter_rows(), 1):
        yield f"row {number}", zip(header, row, strict=True)


def _clean(cells: Iterable[tuple[str, Any]], path: Path, place: str) -> Row:
    row: Row = {}
    for column, value in cells:
        if column and column in row:
            raise InputError(f"{path}, {place}: two columns are named {column!r}. Rename one.")
        row[column] = cell_text(value)
    return row


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return Listed(map(cell_text, value))
    return str(value)
