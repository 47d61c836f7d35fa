"""What all figures share: type, colours and the layout of panels."""

import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from vlmcal.names import REGISTERED

# Okabe and Ito's palette, then Paul Tol's muted one. Markers differ too, for grey print.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
COLOURS += ["#882255", "#332288", "#999933", "#44AA99", "#AA4499"]
MARKERS = "os^DvP*X<>phd"
GREY = "#777777"
MOST_COLOURED = 8  # more models than this cannot be told apart by colour
LINE_INCHES = 0.16
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "figure.constrained_layout.h_pad": 0.09,
    "savefig.dpi": 170,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


def paper_style() -> AbstractContextManager[None]:
    return mpl.rc_context(STYLE)


def are_many(models: Sequence[str]) -> bool:
    """Whether a figure must name these models in rows or panels, and not in a legend."""
    return len(models) > MOST_COLOURED


def look(model: str, models: Sequence[str]) -> dict[str, Any]:
    """A model's colour and marker, which are the same in every figure. Many models share one."""
    return nth_look(0 if are_many(models) else models.index(model))


def nth_look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def inches(text: str) -> float:
    """The width of a text's longest line."""
    font, measure = FontProperties(size=STYLE["axes.titlesize"]), text_to_path
    sizes = (measure.get_text_width_height_descent(line, font, False) for line in text.split("\n"))
    return float(max(width for width, _, _ in sizes)) / 72


def wrap(text: str, width: float) -> str:
    """The text in lines of at most `width` inches."""
    lines, letters = text, len(text)
    while letters > 1 and (over := inches(lines) / width) > 1:
        letters = max(1, min(letters - 1, int(max(map(len, lines.split("\n"))) / over)))
        lines = "\n".join(textwrap.fill(line, letters) for line in text.split("\n"))
    return lines


def most_lines(texts: Sequence[str]) -> int:
    return max(text.count("\n") for text in texts) + 1


def distinct(table: pl.DataFrame, *columns: str) -> list[Any]:
    """The values of a column, or the tuples of several, in the order in which they appear."""
    rows = table.select(columns).unique(maintain_order=True).rows()
    return [row[0] for row in rows] if len(columns) == 1 else rows


def grid(
    rows: int, columns: int, width: float, height: float, **sharing: Any
) -> tuple[Figure, Any]:
    """A figure and its two-dimensional array of panels, each about `width` by `height` inches."""
    figure = Figure((max(4.5, width * columns + 0.6), height * rows + 0.9), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def wrapped(panels: int, width: float, height: float, across: int = 4) -> tuple[Figure, list[Axes]]:
    """Panels on the same scales, in rows of at most `across`."""
    rows = -(-panels // across)
    figure, axes = grid(rows, -(-panels // rows), width, height, sharey=True)
    for spare in axes.flat[panels:]:
        spare.remove()
    return figure, list(axes.flat[:panels])


def titled(titles: Sequence[str], width: float, height: float) -> tuple[Figure, list[Axes]]:
    """A panel for each title, with room for it however long it is. Many panels are smaller."""
    scale, across = (0.85, 5) if len(titles) > 12 else (1, 4)
    titles = [wrap(title, scale * width - 0.25) for title in titles]
    height = scale * height + LINE_INCHES * (most_lines(titles) - 1)
    figure, panels = wrapped(len(titles), scale * width, height, across)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
    return figure, panels


def legend(figure: Figure, models: Sequence[str], others: Sequence[Line2D] = ()) -> None:
    """Many models are left out, since the figure names them."""
    models = [] if are_many(models) else models
    handles = [*(Line2D([], [], linestyle="", **look(m, models)) for m in models), *others]
    if not handles:
        return
    labels = [*models, *(str(handle.get_label()) for handle in others)]
    labels = [wrap(label, figure.get_figwidth() - 0.8) for label in labels]
    entry_inches = 0.6 + max(map(inches, labels))
    columns = max(1, min(len(labels), int(figure.get_figwidth() / entry_inches)))
    rows = -(-len(labels) // columns)
    lines = rows + sum(sorted(label.count("\n") for label in labels)[-rows:])
    figure.set_figheight(figure.get_figheight() + 0.2 * (lines - 1))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)


def key(label: str, **appearance: Any) -> Line2D:
    """An entry of the legend that is not a model."""
    usual: dict[str, Any] = {"color": GREY, "linestyle": ""}
    return Line2D([], [], label=label, **(usual | appearance))


def unit_square(axes: Axes) -> None:
    """Confidence against accuracy, with the overconfident half shaded."""
    axes.fill_between([0, 1], [0, 1], color="#f0f0f0", linewidth=0)
    axes.plot([0, 1], [0, 1], color="#aaaaaa", linewidth=0.8)
    ticks = [0, 0.25, 0.5, 0.75, 1]
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])


def error_bars(rows: pl.DataFrame, name: str) -> Any:
    below, above = rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name]
    return [side.fill_null(0).clip(0).to_numpy() for side in (below, above)]


def empty_figure() -> Figure:
    figure = Figure((6, 1))
    message = "Nothing to draw: there is too little data. The notes in the tables say why."
    figure.text(0.5, 0.5, message, ha="center", va="center")
    return figure


def stamp(figure: Figure, standing: str | None) -> None:
    """Mark what is not the pre-registered result, so that a pasted copy says so too."""
    if standing not in (None, REGISTERED):
        figure.suptitle(str(standing).capitalize(), color="#a04000", fontsize="medium")


def save(figure: Figure, table: pl.DataFrame, stem: Path) -> None:
    """Outside the workflow too, a figure lies beside the table that it was drawn from."""
    figure.savefig(stem.with_suffix(".png"))
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    table.write_csv(stem.with_suffix(".csv"))
