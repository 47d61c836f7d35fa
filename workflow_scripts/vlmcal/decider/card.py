"""A decider in plain words, and its plot."""

import math
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.ticker import PercentFormatter

from vlmcal.calibration.certification import answers_needed
from vlmcal.decider.photos import ANSWER
from vlmcal.models.spec import ModelSpec
from vlmcal.reporting import style

FEW_PHOTOS = 100
SOURCES = {"cross_validated": "by cross-validation", "held_out": "on the held-out photos"}
Description = dict[str, Any]


def write_card(about: Description, model: ModelSpec) -> str:
    """Markdown that also reads well in a terminal."""
    lines = [
        f"# Decider: {about['question']}",
        "",
        f"Model: {model.id} at revision {model.revision[:19]}, on the {model.backend} "
        f"backend in {model.dtype}, with photos scaled to {model.max_side} pixels.",
    ]
    if chain := about["chain"]:
        lines += [
            "",
            f"'{chain[1]}' is skipped where '{chain[0]}' is a confident no. "
            "The figures below are for each task alone.",
        ]
    for name, task in about["tasks"].items():
        lines += ["", *([] if name == ANSWER else [f"## {name}", ""]), *_task(task, about)]
    lines += ["", "All this holds only for photos like those that you labelled.", ""]
    return "\n".join(lines)


def _task(task: Description, about: Description) -> list[str]:
    scores = "; ".join(
        f"{name}: Brier score {own['brier']:.3f}, AUROC {own['auroc']:.3f}"
        for name, own in task["compared"].items()
    )
    lines = [
        f"It uses a {task['method']}, fitted on {task['photos']} photos ({task['yes']} yes). "
        f"Cross-validated {scores}."
    ]
    usual = max(task["yes"], task["photos"] - task["yes"]) / task["photos"]
    if task["compared"][task["method"]]["auroc"] < 0.6:
        lines += [
            "",
            f"WARNING: the model can hardly tell these photos apart. Always giving the "
            f"commoner answer is right on {usual:.0%}. Try a larger model.",
        ]
    if task["warning"]:
        lines += ["", f"WARNING: {task['warning']}. Check the labels and the question."]
    if task["photos"] < FEW_PHOTOS:
        lines += [
            "",
            f"These are few labels, so the figures are rough. About {2 * FEW_PHOTOS} would do.",
        ]
    for source, words in SOURCES.items():
        if task[source]:
            count = task["photos" if source == "cross_validated" else "held_out_photos"]
            lines += ["", f"What to expect, {words} ({count}):", "", *map(_expected, task[source])]
    return lines + (
        ["", _guarantee(task, about["target"], about["delta"])] if about["target"] else []
    )


def _expected(row: Description) -> str:
    at = f"- At threshold {row['threshold']:.12g} it decides"
    if not row["decided"]:
        return f"{at} none of the photos."
    return (
        f"{at} {row['coverage']:.0%} of the photos, and is right on {row['accuracy']:.1%} of those "
        f"(95% interval {row['accuracy_low']:.0%} to {row['accuracy_high']:.0%})."
    )


def _guarantee(task: Description, target: float, delta: float) -> str:
    if (threshold := task["certified_threshold"]) is not None:
        return (
            f"Certified threshold: {threshold:.12g}. With probability {1 - delta:g}, at least "
            f"{100 * target:g}% of its decisions at just that threshold are right. "
            "It is this decider's default."
        )
    refusal = (
        f"No threshold is certified: {task['held_out_photos']} held-out photos cannot support "
        f"{100 * target:g}% accuracy at delta {delta:g}. "
    )
    promising = [r["coverage"] for r in task["cross_validated"] if (r["accuracy"] or 0) > target]
    if not promising:
        return (
            refusal + "The decider seems not to be that accurate at any threshold. "
            "Lower the target, or try a larger model."
        )
    least = answers_needed(target, delta)
    photos = math.ceil(answers_needed(target, delta, errors=2) / max(promising))
    more = (
        f"about {photos} or more held-out photos"
        if photos > task["held_out_photos"]
        else "more held-out photos"
    )
    return (
        refusal
        + f"That takes at least {least} decisions without an error. Try {more}, or a lower target."
    )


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
        figure, panels = style.grid(len(about["tasks"]), 2, 3.2, 2.5, sharex=True)
        for (share, accuracy), name in zip(panels, about["tasks"], strict=True):
            for (source, words), colour, marker in zip(
                SOURCES.items(), style.COLOURS, style.MARKERS, strict=False
            ):
                if (own := table.filter(task=name, source=source)).height:
                    look = {"color": colour, "marker": marker}
                    share.plot(own["threshold"], own["coverage"], label=words, **look)
                    own = own.drop_nulls("accuracy")
                    accuracy.plot(own["threshold"], own["accuracy"], **look)
                    accuracy.fill_between(
                        own["threshold"],
                        own["accuracy_low"],
                        own["accuracy_high"],
                        color=colour,
                        alpha=0.15,
                        linewidth=0,
                    )
            share.set(
                ylabel="Share of photos decided",
                ylim=(-0.03, 1.03),
                title="" if name == ANSWER else name,
            )
            accuracy.set(ylabel="Right on those, with 95% interval")
            for axes in (share, accuracy):
                axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
                axes.set_xlabel("Threshold")
        panels[0][0].legend()
        style.save(figure, table, stem)
