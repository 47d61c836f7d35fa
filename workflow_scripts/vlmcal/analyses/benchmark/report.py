"""The tables, finding and cautions of the analysis `benchmark`."""

import polars as pl

from vlmcal.analyses.settings import Thresholds
from vlmcal.reporting.finding import (
    ANY_GOOD,
    MOST_DETAILS,
    WHICH_METHOD,
    Finding,
    Row,
    change,
    tested,
)
from vlmcal.reporting.table import (
    DECISION_QUALITY,
    FLOOR_NOTE,
    PASS_OR_FAIL,
    N,
    Table,
    estimate,
    flag,
    number,
    paired_test,
    selective,
    text,
)


def summary_table(frame: pl.DataFrame, settings: Thresholds) -> Table:
    caption = (
        "All families pooled. AUROC is of the raw readout, with its 95% interval. Shared is "
        "after Platt scaling fitted on the other families, with coverage and accuracy at "
        f"{settings.thresholds[0]:g}. " + FLOOR_NOTE
    )
    columns = [
        text("split"),
        text("model"),
        N,
        estimate("auroc", "AUROC"),
        estimate("ece", "ECE raw"),
        estimate("shared_ece", "ECE shared"),
        number("shared_coverage", "Coverage", ".1%"),
        number("shared_accuracy", "Accuracy", ".1%"),
        number("seconds", "Seconds", ".2f"),
        number("seconds_p95", "p95", ".2f"),
        number("peak_gb", "Peak GB", ".1f"),
        flag("gates", "Gates", PASS_OR_FAIL),
    ]
    return Table("Benchmark", caption, frame, columns)


def shared_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Whether shared calibration lowers the ECE",
        "All families pooled, after Platt scaling fitted on the other families. Holm's correction "
        "covers the models.",
        "Shared",
        "Raw",
    )


def arms_table(frame: pl.DataFrame, settings: Thresholds) -> Table:
    caption = (
        "Intervals are 95%. The family arm is an upper bound, since it needs labels from the "
        "family. On the dev split it is scored out of fold. " + FLOOR_NOTE
    )
    columns = [
        text("split"),
        text("model"),
        text("arm"),
        text("family"),
        N,
        *DECISION_QUALITY,
        *selective(settings.thresholds),
    ]
    return Table("Every arm and family", caption, frame, columns)


def calibrators_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Platt scaling of the logit, fitted on n development items: of the other families "
        "(shared), or of the family itself (family). The clipped arms first clip P(yes) at one in "
        "a million."
    )
    columns = [
        text("model"),
        text("family"),
        text("arm"),
        N,
        number("slope", "Slope"),
        number("intercept", "Intercept"),
    ]
    return Table("Calibrators", caption, frame, columns)


def summary_finding(frame: pl.DataFrame) -> Finding | None:
    """It names no winner, which only the declared comparisons can."""
    rows = frame.drop_nulls("auroc").to_dicts()
    if not rows:
        return None
    low, high = (end(row["auroc"] for row in rows) for end in (min, max))
    span = f"is {high:.3f}" if len(rows) == 1 else f"runs from {low:.3f} to {high:.3f}"
    details = [f"{row['model']}: {row['auroc']:.3f} ({_auroc_interval(row)})." for row in rows]
    highest = details[[row["auroc"] for row in rows].index(high)]
    if len(rows) > MOST_DETAILS:
        details = [f"{highest} The table has each of the {len(rows)} models, with its interval."]
    if len(rows) > 1:
        details.append("This is no ranking: only a declared comparison tests a difference.")
    headline = f"On the {rows[0]['split']} split, pooled AUROC {span}."
    return Finding(headline, details, question=ANY_GOOD, answer=f"{headline} {highest}")


def _auroc_interval(row: Row) -> str:
    if row["auroc_low"] is None or row["auroc_low"] == row["auroc_high"]:
        return "too little data for an interval"
    return f"95% interval {row['auroc_low']:.3f} to {row['auroc_high']:.3f}"


def shared_finding(frame: pl.DataFrame) -> Finding | None:
    if not frame["verdict"].count():
        return None
    return tested(
        frame,
        "Calibration fitted on the other families",
        {"lower": "lowered the ECE", "higher": "raised the ECE"},
        "model",
        lambda row: change(row, f"{row['model']}, ECE"),
        WHICH_METHOD,
    )


def cautions(frame: pl.DataFrame) -> list[str]:
    fitted = frame.drop_nulls(["slope", "note"]).filter(~pl.col("arm").str.ends_with("clipped"))
    found = []
    for (note,), rows in fitted.group_by("note", maintain_order=True):
        named = "; ".join(", ".join(row) for row in rows.select("model", "family", "arm").rows())
        found.append(f"In some calibrators {note}: {named}.")
    return found
