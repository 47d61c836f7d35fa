"""The paired tests behind the findings that set one value against another."""

from typing import Any, NamedTuple

import polars as pl

from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, TEST, Table, estimate, text


class Layout(NamedTuple):
    title: str
    caption: str
    first: str  # the header of the first value
    second: str


LAYOUTS = {
    "posthoc_test": Layout(
        "Whether calibration lowers the ECE",
        "The ECE of all held-out answers together, with the fits held fixed. Holm's correction "
        "covers each strategy's models.",
        "Calibrated",
        "Uncalibrated",
    ),
    "abstention_test": Layout(
        "Whether abstaining lowers the error rate",
        "The error rate of the more confident half of the answers, against that of all. Holm's "
        "correction covers each strategy's models.",
        "Confident half",
        "All answers",
    ),
    "scaling_test": Layout(
        "Whether the larger model has a lower ACE",
        "On the questions where both models gave a confidence, with tied answers sharing their "
        "mean. Holm's correction covers each strategy's steps.",
        "ACE, larger",
        "ACE, smaller",
    ),
    "prompting_test": Layout(
        "Whether one strategy has the lowest ACE",
        "Among the strategies with 90% or more parsed, the one that reads lowest, against the "
        "rival that it beats least clearly. Holm's correction covers all rows.",
        "ACE",
        "Rival's ACE",
    ),
    "shared_test": Layout(
        "Whether shared calibration lowers the ECE",
        "All families pooled, after Platt scaling fitted on the other families. Holm's correction "
        "covers the models.",
        "Shared",
        "Raw",
    ),
}


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    layout = LAYOUTS[settings["test"]]
    caption = f"{layout.caption} Intervals are 95%, from a paired bootstrap."
    if "a_floor" in frame.columns:
        caption += f" {FLOOR_NOTE}"
    labels = frame.select(pl.col(pl.String).exclude("metric", "verdict", "note")).columns
    columns = [*map(text, labels), *COUNTS[: 1 + ("parse_rate" in frame.columns)]]
    columns += [estimate("a", layout.first), estimate("b", layout.second), *TEST]
    return Table(layout.title, caption, frame, columns)
