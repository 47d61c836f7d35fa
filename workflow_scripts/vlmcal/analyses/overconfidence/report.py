"""The tables and finding of the analysis `overconfidence`."""

import polars as pl

from vlmcal.analyses.scope import lead
from vlmcal.reporting.finding import NO_CLEAR_DIFFERENCE, Finding, Row, change, of, tested
from vlmcal.reporting.table import (
    CELL,
    COUNTS,
    FLOOR_NOTE,
    QUALITY,
    Table,
    estimate,
    number,
    paired_test,
    text,
)


def gap_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Accuracy counts all n answers, and the later columns those whose confidence was parsed. "
        "The gap is their confidence minus their accuracy, with its 95% interval over resampled "
        "groups. Its verdict is after Holm's correction over the models. AUROC ranks correct "
        "against wrong answers by confidence. " + FLOOR_NOTE
    )
    columns = [
        *CELL,
        *COUNTS,
        number("accuracy", "Accuracy"),
        number("scored_accuracy", "Acc., parsed"),
        number("confidence", "Confidence"),
        estimate("gap", "Gap", "+.3f"),
        text("verdict"),
        *QUALITY,
        number("aurc", "AURC"),
        number("brier", "Brier"),
    ]
    return Table("Accuracy and confidence", caption, frame, columns)


def abstention_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Whether abstaining lowers the error rate",
        "The error rate of the more confident half of the answers, against that of all. Holm's "
        "correction covers each strategy's models.",
        "Confident half",
        "All answers",
    )


def gap_finding(frame: pl.DataFrame) -> Finding:
    rows = lead(frame)
    if not rows["gap"].count():
        return Finding("No answer had a confidence that could be read.", [])
    counts = {side: rows.filter(verdict=f"{side}confident").height for side in ("over", "under")}
    said = [
        f"{side}confidence is clear in {of(count, rows.height, 'model')}"
        for side, count in counts.items()
        if count
    ]
    headline = ", and ".join(said) or f"confidence and accuracy show {NO_CLEAR_DIFFERENCE}"
    return Finding(
        f"With {rows['strategy'][0]} confidence, {headline}.", list(map(_gap, rows.to_dicts()))
    )


def _gap(row: Row) -> str:
    if row["gap"] is None:
        return f"{row['model']} gave no confidence that could be read."
    if row["doubt"]:
        reading = f"no finding, as {row['doubt']}"
    else:
        low, high = row["gap_low"] * 100, row["gap_high"] * 100
        reading = f"95% interval {low:+.0f} to {high:+.0f}: {row['verdict']}"
        if row["verdict"] == "no clear gap" and (low > 0 or high < 0):
            reading += " once the number of tests is allowed for"
    return (
        f"{row['model']} was right on {row['scored_accuracy']:.0%} of "
        f"{round(row['n'] * row['parse_rate'])} questions, with a mean confidence of "
        f"{row['confidence']:.0%}. The gap is {row['gap'] * 100:+.0f} points ({reading})."
    )


def abstention_finding(frame: pl.DataFrame) -> Finding | None:
    rows = lead(frame)
    if not rows["a"].count():
        return None
    return tested(
        rows,
        f"Answering only the more confident half, by {rows['strategy'][0]},",
        {"lower": "lowered the error rate", "higher": "raised the error rate"},
        "model",
        lambda row: change(row, f"{row['model']}, error rate"),
    )
