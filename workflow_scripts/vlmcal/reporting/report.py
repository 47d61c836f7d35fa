"""Lay out the findings, figures and tables as one self-contained page."""

import base64
import csv
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from vlmcal.reporting.table import Table

SCREEN_SCALE = 0.62  # shows the type of every figure at about the size of its caption
MOST_ROWS_OPEN = 50  # a longer table starts folded
MOST_DATA_ROWS = 100  # of a figure's table. Its link saves them all


class Shown(NamedTuple):
    """A figure, the table that it was drawn from, and its provenance."""

    title: str
    caption: str
    png: bytes
    csv: bytes
    job_id: str | None
    chain: dict[str, list[str]]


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
        tables={name: _by_dataset(table) for name, table in tables.items()},
        most_rows_open=MOST_ROWS_OPEN,
    )


def _brief(cell: str) -> str:
    if re.fullmatch(r"-?\d+\.\d{5,}(e-?\d+)?", cell):
        return f"{float(cell):.4g}"
    return cell if len(cell) <= 70 else f"{cell[:40]}..."


def _by_dataset(table: Table) -> list[tuple[str, Table]]:
    """A long table in parts, each with its label."""
    frame = table.frame
    if "dataset" not in frame.columns or frame.height <= MOST_ROWS_OPEN:
        return [("", table)]
    parts = frame.partition_by("dataset", as_dict=True)
    return [(str(dataset), replace(table, frame=part)) for (dataset,), part in parts.items()]
