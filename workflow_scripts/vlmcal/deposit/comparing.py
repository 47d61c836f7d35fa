"""Say how a file that was computed again differs from the first."""

import csv
import filecmp
import math
from pathlib import Path
from typing import NamedTuple

import polars as pl


class Difference(NamedTuple):
    words: str
    in_numbers: bool = False  # known only of a CSV file


def difference(first: Path, again: Path) -> Difference | None:
    if not (first.is_file() and again.is_file()):
        return Difference("it is only in the deposit" if first.is_file() else "it is new", True)
    if filecmp.cmp(first, again, shallow=False):
        return None
    try:
        if first.suffix == ".parquet":
            return None if _rows(first) == _rows(again) else Difference("its rows differ")
        if first.suffix == ".csv":
            return _in_cells(_cells(first), _cells(again))
    except (pl.exceptions.PolarsError, csv.Error):
        return Difference("it cannot be read", True)
    return Difference("its bytes differ")


def _rows(file: Path) -> tuple[pl.Schema, list[int]]:
    """A frame's bytes, and an intermediate one's order, depend on how threads shared its rows."""
    frame = pl.read_parquet(file, glob=False, hive_partitioning=False)
    return frame.schema, frame.hash_rows().sort().to_list() if frame.width else []


def _cells(file: Path) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), min(file.stat().st_size, 2**31 - 1)))
    with file.open(encoding="utf-8", errors="replace", newline="") as stream:
        return list(csv.reader(stream))


def _in_cells(first: list[list[str]], again: list[list[str]]) -> Difference:
    if first[:1] != again[:1]:
        return Difference("its columns differ", True)
    if len(first) != len(again):
        return Difference(f"it has {len(again) - 1} rows, and had {len(first) - 1}", True)
    unlike = [
        (column, a, b)
        for rows in zip(first, again, strict=True)
        for column, a, b in zip(first[0], *rows, strict=False)
        if a != b
    ]
    if not unlike:
        return Difference("its bytes differ, though no cell does")
    gaps = [abs(_number(a) - _number(b)) for _, a, b in unlike]
    largest = max((gap for gap in gaps if not math.isnan(gap)), default=None)
    columns = list(dict.fromkeys(column for column, _, _ in unlike))
    named = ", ".join(columns[:5]) + (" and others" if columns[5:] else "")
    count = "1 cell differs" if len(unlike) == 1 else f"{len(unlike)} cells differ"
    size = "" if largest is None else f", by at most {largest:.2g} where both are numbers"
    has_number = any(not math.isnan(_number(cell)) for _, *cells in unlike for cell in cells)
    return Difference(f"{count} ({named}){size}", has_number)


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
