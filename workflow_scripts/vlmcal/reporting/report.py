"""Lay out the findings, figures and tables as one self-contained page."""

import base64
import csv
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from PIL import Image

from vlmcal.reporting.table import Column, Table

SCREEN_SCALE = 0.62  # shows the type of every figure at about the size of its caption
MOST_ROWS_OPEN = 50  # a longer table starts folded
MOST_ROWS_WHOLE = 200  # of one data set
FEWEST_ROWS_NARROWED = 10
CUT_BY = ("metric", "strategy", "method", "kind")
SAID_ONCE = {"Data set", "Strategy", "Kind", "Metric", "Method", "n", "Parsed", "Note"}
SAID_ONCE |= {"Read as", "File", "Digest"}
MOST_DATA_ROWS = 100  # of a figure's table. Its link saves them all


class Shown(NamedTuple):
    """A figure, the table that it was drawn from, and its provenance."""

    title: str
    caption: str
    png: bytes
    csv: bytes
    job_id: str | None
    chain: dict[str, list[str]]


class TablePart(NamedTuple):
    label: str
    common: list[tuple[str, str]]  # each column that is left out, with its one value
    columns: list[Column]
    rows: list[list[str]]


def render_report(shown: dict[str, Shown], tables: dict[str, Table], **facts: Any) -> str:
    """`facts` are the template's other variables."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # which planning never needs

    figures = {}
    for name, (title, caption, png, data, job_id, chain) in shown.items():
        header, *rows = list(csv.reader(io.StringIO(data.decode()))) or [[]]
        figures[name] = {
            "id": job_id,
            "chain": chain,
            "csv": base64.b64encode(data).decode(),
            "header": header,
            "rows": [list(map(_brief, row)) for row in rows[:MOST_DATA_ROWS]],
            "height": len(rows),
            "title": title,
            "caption": caption,
            "png": base64.b64encode(png).decode(),
            "width": round(Image.open(io.BytesIO(png)).width * SCREEN_SCALE),
        }
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").render(
        facts,
        figures=figures,
        tables=tables,
        parts={name: _parts(table) for name, table in tables.items()},
        most_rows_open=MOST_ROWS_OPEN,
    )


def _brief(cell: str) -> str:
    if re.fullmatch(r"-?\d+\.\d{5,}(e-?\d+)?", cell):
        return f"{float(cell):.4g}"
    return cell if len(cell) <= 70 else f"{cell[:40]}..."


def _parts(table: Table) -> list[TablePart]:
    """A long table is cut by data set, and a part that is still very long by one more column."""
    frames = [("", table.frame)]
    if "dataset" in table.frame.columns and table.frame.height > MOST_ROWS_OPEN:
        frames = _cut(table.frame, "dataset", "")
    parts = []
    for label, frame in frames:
        varied = (name for name in CUT_BY if name in frame and frame[name].n_unique() > 1)
        column = next(varied, None) if frame.height > MOST_ROWS_WHOLE else None
        parts += _cut(frame, column, label) if column else [(label, frame)]
    return [_narrowed(label, replace(table, frame=frame)) for label, frame in parts if frame.height]


def _cut(frame: pl.DataFrame, column: str, label: str) -> list[tuple[str, pl.DataFrame]]:
    parts = frame.partition_by(column, as_dict=True).items()
    return [(f"{label}, {value}" if label else str(value), part) for (value,), part in parts]


def _narrowed(label: str, table: Table) -> TablePart:
    """What many rows all have in common is said once, which leaves room for what differs."""
    columns, rows = table.shown(), table.cells()
    kept, common = [], []
    for index, column in enumerate(columns):
        is_constant = len(rows) >= FEWEST_ROWS_NARROWED and len({row[index] for row in rows}) == 1
        if not (is_constant and column.header in SAID_ONCE):
            kept.append(index)
        elif rows[0][index]:
            common.append((column.header, rows[0][index]))
    cells = [[row[index] for index in kept] for row in rows]
    return TablePart(label, common, [columns[index] for index in kept], cells)
