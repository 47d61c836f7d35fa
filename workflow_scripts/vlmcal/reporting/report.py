"""Lay out the findings, figures and tables as one self-contained page."""

import base64
import io
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from PIL import Image

from vlmcal.reporting import origin, terms, tiles
from vlmcal.reporting.glossary import Glossary
from vlmcal.reporting.labels import Labels, labelled
from vlmcal.reporting.table import Column, Table

FILES = ("report.html.j2", "page.css", "report.css", "report.js")  # that make the page
SCREEN_SCALE = 0.62  # shows the type of every figure at about the size of its caption
LEAST_SCALE = 0.38  # at which that type is 8 pixels high. A wider figure scrolls sideways
MOST_ROWS_OPEN = 50  # a longer table starts folded
MOST_ROWS_WHOLE = 200  # of one data set
FEWEST_ROWS_NARROWED = 10
CUT_BY = ("metric", "strategy", "method", "kind")
SAID_ONCE = {"Data set", "Strategy", "Kind", "Metric", "Method", "n", "Parsed", "Note"}
SAID_ONCE |= {"Read as", "File", "Digest"}
MOST_DATA_ROWS = 100  # of a figure's table. Its link saves them all
LONG_WORD = 18  # letters. In print, a longer word may be broken
LETTER_EMS, CELL_EMS = 0.66, 0.8  # on the safe side for wide fonts
MOST_EMS_UPRIGHT = 80  # a wider table would need type under 6.5 points on upright A4


class Shown(NamedTuple):
    """A figure, the table that it was drawn from, and its provenance."""

    title: str
    caption: str
    png: bytes
    pdf: bytes
    csv: bytes
    job_id: str | None
    origin: dict[str, list[str]]


class TablePart(NamedTuple):
    label: str
    common: list[tuple[str, str]]  # each column that is left out, with its one value
    columns: list[Column]
    rows: list[list[str]]

    @property
    def ems(self) -> int:
        """The least width, with every cell wrapped at its spaces."""
        columns = zip((column.header for column in self.columns), *self.rows, strict=True)
        longest = (max(map(len, " ".join(cells).split()), default=0) for cells in columns)
        return round(sum(CELL_EMS + LETTER_EMS * min(own, LONG_WORD + 1) for own in longest))

    @property
    def words(self) -> list[str]:
        """All that it says besides numbers."""
        texts = [index for index, column in enumerate(self.columns) if not column.numeric]
        cells = dict.fromkeys(row[index] for row in self.rows for index in texts)
        common = (word for pair in self.common for word in pair)
        return [self.label, *common, *(column.header for column in self.columns), *cells]


def render_report(
    shown: Mapping[str, Shown],
    tables: Mapping[str, Table],
    table_data: Mapping[str, bytes],
    **facts: Any,
) -> str:
    """`table_data` holds each table's CSV, and `facts` are the template's other variables."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # which planning never needs

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "heading": lambda key: terms.capitalised(terms.heading(key)),
        "in_words": origin.in_words,
        "without_folders": origin.without_folders,
        "without_paths": origin.without_paths,
        "worded": lambda sentence: terms.title(sentence, "note"),
    }
    environment.tests["long"] = lambda cell: max(map(len, cell.split()), default=0) > LONG_WORD
    return environment.get_template(FILES[0]).render(
        facts,
        figures={name: _figure(own, facts["model_labels"]) for name, own in shown.items()},
        tables=tables,
        table_data=table_data,
        parts={name: _parts(table) for name, table in tables.items()},
        glossary=Glossary(),
        most_rows_open=MOST_ROWS_OPEN,
        most_ems_upright=MOST_EMS_UPRIGHT,
        scale=SCREEN_SCALE,
        least_scale=LEAST_SCALE,
    )


def _figure(shown: Shown, labels: Labels) -> dict[str, Any]:
    image = Image.open(io.BytesIO(shown.png))
    layout = json.loads(image.info[tiles.KEY])
    frame = labelled(pl.read_csv(shown.csv, infer_schema=False, raise_if_empty=False), labels)
    is_numeric = (own.drop_nulls().str.contains(r"^-?[\d.]+(e[-+]?\d+)?$").all() for own in frame)
    columns = [
        Column(terms.capitalised(terms.heading(name)), str, numeric)
        for name, numeric in zip(frame.columns, is_numeric, strict=True)
    ]
    rows = [
        [_brief(terms.title(cell or "", name)) for name, cell in row.items()]
        for row in frame.head(MOST_DATA_ROWS).to_dicts()
    ]
    return shown._asdict() | {
        "size": image.size,
        "has_photo": layout["has_photo"],
        "tiles": [(_size(tile), tile) for tile in layout["tiles"]],
        "data": TablePart("", [], columns, rows),
        "height": frame.height,
    }


def _size(tile: tiles.Tile) -> tuple[int, int]:
    right, bottom = zip(*((x + width, y + height) for *_, width, height, x, y in tile), strict=True)
    return max(right), max(bottom)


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
    named = ((terms.title(str(value), column), part) for (value,), part in parts)
    return [(f"{label}, {value}" if label else value, part) for value, part in named]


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
