"""The one table reader. Every cell stays text, so `007` and `NA` keep their meaning."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.errors import InputError

Row = dict[str, str]
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}


def read_table(path: Path, required: Sequence[str], kind: str = "") -> list[tuple[str, Row]]:
    """Each non-empty row, after the place where a person would find it, such as "line 7".

    `kind` stands in for the suffix of a file that is published under a misleading one.
    """
    suffix = kind or path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: not a file. Give the path of the table itself.")
    if suffix in _SEPARATORS:
        found = _delimited(path, _SEPARATORS[suffix])
    elif suffix in (".json", ".jsonl"):
        found = _json(path, lines=suffix == ".jsonl")
    elif suffix == ".parquet":
        found = _parquet(path)
    else:
        raise InputError(f"{path}: unknown kind of table. Use .csv, .tsv, .json(l) or .parquet.")

    rows = [(place, _clean(cells, f"{path}, {place}")) for place, cells in found]
    rows = [(place, row) for place, row in rows if any(row.values())]
    if not rows:
        raise InputError(f"{path}: the table has no rows. Add one under the header.")
    columns = dict.fromkeys(column for _, row in rows for column in row)
    if missing := [column for column in required if column not in columns]:
        raise InputError(_missing_columns(path, missing, list(columns)))
    return [(place, dict.fromkeys(columns, "") | row) for place, row in rows]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def _missing_columns(path: Path, missing: list[str], columns: list[str]) -> str:
    return (
        f"{path}: no column named {' or '.join(map(repr, missing))}; it has "
        f"{', '.join(map(repr, columns))}. Check the header and the separator."
    )


def _delimited(path: Path, separator: str) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    reader = csv.reader(io.StringIO(read_text(path)), delimiter=separator, strict=True)
    try:
        lines = (cells for cells in reader if any(cell.strip() for cell in cells))
        header = next(lines, [])
        for cells in lines:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{path}, line {reader.line_num}: {len(cells)} cells under a header of "
                    f"{len(header)}. The first line must be the header, with {separator!r} "
                    f"between cells, and a cell that holds {separator!r} needs double quotes."
                )
            padded = cells + [""] * len(header)
            yield f"line {reader.line_num}", list(zip(header, padded, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check the quotes.") from None


def _json(path: Path, *, lines: bool) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    text = read_text(path)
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
        yield place, list(record.items())


def parse_json(text: str, where: str) -> Any:
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{where}: not valid JSON ({error}).") from None


def _parquet(path: Path) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    try:
        frame = pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}).") from None
    for number, row in enumerate(frame.iter_rows(named=True), 1):
        yield f"row {number}", list(row.items())


def _clean(cells: list[tuple[str, Any]], where: str) -> Row:
    row: Row = {}
    for header, value in cells:
        column = header.strip().lower()
        if column and column in row:
            raise InputError(f"{where}: two columns are named {column!r}. Rename one.")
        row[column] = _as_text(value)
    return row


def _as_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return "|".join(map(_as_text, value))
    return str(value).strip()
