"""The plot of what to expect of a decider at each threshold."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from vlmcal.decider.card import SOURCES, TO_A_PERSON
from vlmcal.decider.card_promises import Description
from vlmcal.decider.photos import ANSWER
from vlmcal.decider.promises import USUAL_THRESHOLD
from vlmcal.reporting import style
from vlmcal.reporting.fonts import can_draw, fonts_for

# Inside a panel, a legend's samples would read as lines of data.
ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1)}
AT_CUTS = "at_cuts"  # two thresholds, which have no one place on the axis


def draw_expectations(about: Description, stem: Path) -> None:
    table = pl.DataFrame(
        [
            {"task": name, "source": source} | row
            for name, task in about["tasks"].items()
            for source, row in _rows(task)
        ],
        infer_schema_length=None,
    )
    if table.is_empty():
        return
    if "classes" in about:
        _draw_classes(table, about, stem)
        return
    with style.paper_style(), fonts_for(about["tasks"]):
        figure, panels = style.grid(len(about["tasks"]), 3, 3.2, 2.5, sharex=True)
        titles = _drawable(about["tasks"], "task")
        for row, name, title in zip(panels, about["tasks"], titles, strict=True):
            _draw_task(table.filter(task=name), *row)
            row[0].set_title("" if name == ANSWER else title, loc="right")
        for axes in panels[0]:
            axes.legend(**ABOVE)
        style.save(figure, table, stem)


def _rows(task: Description) -> Iterator[tuple[str, Description]]:
    yield from ((source, row) for source in SOURCES for row in task[source])
    if AT_CUTS in task:
        yield AT_CUTS, task[AT_CUTS]


def _drawable(names: Iterable[str], kind: str) -> list[str]:
    """A name that no installed font can draw goes by its place in the card."""
    return [name if can_draw(name) else f"{kind} {n}" for n, name in enumerate(names, 1)]


def _draw_classes(table: pl.DataFrame, about: Description, stem: Path) -> None:
    """The third panel is the confusion matrix, from the held-out photos if there are any."""
    task, names = about["tasks"][ANSWER], _drawable(about["classes"], "class")
    source, counts = [*task["confusion"].items()][-1]
    shares = np.array(counts) / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)
    with style.paper_style(), fonts_for(names):
        labels = [style.wrap(name, 1.3) for name in (*names, TO_A_PERSON)]
        side = max(2.4, 0.4 * len(labels)) + max(map(style.inches, labels))
        widths = [3.2, 3.2, side + 0.4]
        figure, (panels,) = style.grid(1, 3, sum(widths) / 3, side - 0.6, width_ratios=widths)
        share, accuracy, matrix = panels
        _draw_task(table, share, accuracy)
        share.legend(**ABOVE)
        accuracy.legend(**ABOVE)
        matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            matrix.text(column, row, str(count), ha="center", va="center", color=colour)
        matrix.set_xticks(range(len(labels)), labels, rotation=90)
        matrix.set_yticks(range(len(names)), labels[:-1])
        threshold = task["certified_threshold"] or USUAL_THRESHOLD
        title = f"At threshold {threshold:.3g}, {SOURCES[source]}"
        matrix.set(xlabel="Answer given", ylabel="True class", title=title)
        style.save(figure, table, stem)


def _draw_task(rows: pl.DataFrame, share: Axes, accuracy: Axes, errors: Axes | None = None) -> None:
    looks = zip(SOURCES.items(), style.COLOURS, style.MARKERS, strict=False)
    for (source, words), colour, marker in looks:
        if (own := rows.filter(source=source)).is_empty():
            continue
        look: dict[str, Any] = {"color": colour, "marker": marker}
        hide = "_" * bool(share.lines)  # so that a legend names each kind of line once
        share.plot(own["threshold"], own["coverage"], label=words, **look)
        if errors:
            misses, alarms = own["misses"] / own["yes"], own["false_alarms"] / own["no"]
            errors.plot(own["threshold"], misses, label=f"{hide}yeses that get a no", **look)
            errors.plot(own["threshold"], alarms, ":", label=f"{hide}noes that get a yes", **look)
        accuracy.axhline(
            own["commoner"][0], color=colour, ls="--", label=f"{hide}always the commonest answer"
        )
        own = own.drop_nulls("accuracy")
        accuracy.plot(own["threshold"], own["accuracy"], **look)
        ends = own["accuracy_low"], own["accuracy_high"]
        accuracy.fill_between(own["threshold"], *ends, color=colour, alpha=0.15, linewidth=0)
    for default in rows.filter(source=AT_CUTS).iter_rows(named=True):
        look = {"color": "black", "ls": "-.", "linewidth": 1}
        share.axhline(default["coverage"], label="its own two thresholds, held out", **look)
        if default["decided"]:
            accuracy.axhline(default["accuracy"], **look)
    share.set(ylabel="Share of photos decided", ylim=(-0.03, 1.03))
    accuracy.set(ylabel="Right on those, with 95% interval")
    if errors:
        most = max(0.05, errors.get_ylim()[1])
        errors.set(ylabel="Misses and false alarms", ylim=(-0.03 * most, most))
    for axes in filter(None, (share, accuracy, errors)):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlabel("Threshold")
