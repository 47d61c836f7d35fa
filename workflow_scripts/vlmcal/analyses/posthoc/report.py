"""The tables and finding of the analysis `posthoc`."""

import polars as pl

from vlmcal.analyses.scope import lead
from vlmcal.analyses.settings import Metric
from vlmcal.reporting.finding import Finding, change, tested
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


def posthoc_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Whether calibration lowers the ECE",
        "The ECE of all held-out answers together, with the fits held fixed. Holm's correction "
        "covers each strategy's models.",
        "Calibrated",
        "Uncalibrated",
    )


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Mean and standard deviation over the folds, then the errors of all held-out answers taken "
        "together. A fold is small, so its floor is high. " + FLOOR_NOTE
    )
    columns = [
        *CELL,
        text("method"),
        *COUNTS,
        *QUALITY,
        number("brier", "Brier"),
        estimate("all_folds_ece", "ECE, all folds"),
        estimate("all_folds_ace", "ACE, all folds"),
    ]
    return Table("Calibrators, on held-out answers", caption, frame, columns)


def metric_table(frame: pl.DataFrame, settings: Metric) -> Table:
    caption = (
        "Mean and standard deviation over the folds, on held-out answers. Beside ECE and ACE, the "
        "noise floor is in brackets."
    )
    metric, methods = settings.metric, frame["method"].unique(maintain_order=True)
    endings = [end for end in ("", "_sd", "_floor") if metric + end in frame.columns]
    key = ["model", "dataset", "strategy", "kind", "n", "parse_rate"]
    wide = frame.group_by(key, maintain_order=True).agg(
        *(
            pl.col(metric + end).filter(pl.col("method") == method).first().alias(method + end)
            for method in methods
            for end in endings
        ),
        pl.col("note").filter(pl.col(metric).is_null()).first(),
    )
    columns = [*CELL, *COUNTS, *(estimate(method, method) for method in methods)]
    return Table(f"{metric.upper()} by calibrator", caption, wide, columns)


def platt_input_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Methods that end in _confidence see the confidence itself, and the others its logit. "
        "Means over folds and then over cells: each model, data set and kind. " + FLOOR_NOTE
    )
    columns = [text("strategy"), text("method"), number("cells", "Cells", "d"), *COUNTS, *QUALITY]
    return Table("Logit against raw confidence", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    rows = lead(frame)
    if not rows["verdict"].count():
        return Finding("There was too little data to test a calibrator out of fold.", [])
    return tested(
        rows,
        f"On held-out answers, {rows['method'][0]} calibration of {rows['strategy'][0]} confidence",
        {"lower": "lowered the ECE", "higher": "raised the ECE"},
        "model",
        lambda row: change(row, f"{row['model']}, ECE of all folds together"),
    )
