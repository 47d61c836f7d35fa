"""The plot of what to expect of a decider at each threshold."""

from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from vlmcal.decider.card import SOURCES, Description
from vlmcal.decider.photos import ANSWER
from vlmcal.reporting import style


def draw_expectations(about: Description, stem: Path) -> None:
    table = pl.DataFrame(
        [
            {"task": name, "source": source} | row
            for name, task in about["tasks"].items()
            for source in SOURCES
            for row in task[source]
        ],
        infer_schema_length=None,
    )
    with style.paper_style():
        figure, panels = style.grid(len(about["tasks"]), 3, 3.2, 2.5, sharex=True)
        for row, name in zip(panels, about["tasks"], strict=True):
            _draw_task(table.filter(task=name), *row)
            row[0].set_title("" if name == ANSWER else name)
            for axes in row:
                axes.yaxis.set_major_formatter(PercentFormatter(1))
                axes.set_xlabel("Threshold")
        for axes in panels[0]:
            axes.legend()
        style.save(figure, table, stem)


def _draw_task(rows: pl.DataFrame, share: Axes, accuracy: Axes, errors: Axes) -> None:
    looks = zip(SOURCES.items(), style.COLOURS, style.MARKERS, strict=False)
    for number, ((source, words), colour, marker) in enumerate(looks):
        if (own := rows.filter(source=source)).is_empty():
            continue
        look: dict[str, Any] = {"color": colour, "marker": marker}
        hide = "_" * number  # so that a legend names each kind of line once
        share.plot(own["threshold"], own["coverage"], label=words, **look)
        misses, alarms = own["misses"] / own["yes"], own["false_alarms"] / own["no"]
        errors.plot(own["threshold"], misses, label=f"{hide}yeses that get a no", **look)
        errors.plot(own["threshold"], alarms, ":", label=f"{hide}noes that get a yes", **look)
        accuracy.axhline(
            own["commoner"][0], color=colour, ls="--", label=f"{hide}always the commoner answer"
        )
        own = own.drop_nulls("accuracy")
        accuracy.plot(own["threshold"], own["accuracy"], **look)
        ends = own["accuracy_low"], own["accuracy_high"]
        accuracy.fill_between(own["threshold"], *ends, color=colour, alpha=0.15, linewidth=0)
    share.set(ylabel="Share of photos decided", ylim=(-0.03, 1.03))
    accuracy.set(ylabel="Right on those, with 95% interval")
    most = max(0.05, errors.get_ylim()[1])
    errors.set(ylabel="Misses and false alarms", ylim=(-0.03 * most, most))
