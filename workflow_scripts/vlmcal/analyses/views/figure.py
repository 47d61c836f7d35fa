"""One image beside its perturbed views."""

import base64
import io

import polars as pl
from matplotlib.figure import Figure
from PIL import Image

from vlmcal.reporting import style
from vlmcal.study.slices import Slice


def describe(settings: Slice) -> tuple[str, str]:
    return "An image and its perturbed views", (
        "The first image of the study. Every model and question sees these same views. They are "
        "shown reduced, which softens their noise."
    )


def select(frame: pl.DataFrame, settings: Slice) -> pl.DataFrame:
    return frame


def draw(table: pl.DataFrame, settings: Slice) -> Figure:
    rows = -(-table.height // 6)
    figure, axes = style.grid(rows, -(-table.height // rows), 1.7, 1.6)
    for panel in axes.flat:
        panel.set_axis_off()
    for panel, row in zip(axes.flat, table.iter_rows(named=True), strict=False):
        panel.imshow(Image.open(io.BytesIO(base64.b64decode(row["jpeg_base64"]))))
        panel.set_title(f"{row['preset']}, view {row['view']}" if row["view"] else "clean")
    return figure
