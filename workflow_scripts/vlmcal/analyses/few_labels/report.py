"""The table and finding of the analysis `few_labels`."""

import polars as pl

from vlmcal.analyses.few_labels import Threshold
from vlmcal.analyses.verdicts import GAIN_OR_HARM
from vlmcal.reporting.finding import Finding, change, tested
from vlmcal.reporting.table import TEST, N, Table, estimate, number, text


def table(frame: pl.DataFrame, settings: Threshold) -> Table:
    caption = (
        "Both are fitted on the same draws of whole groups from a family's development items, and "
        "scored on its whole test split. Numbers are means over the draws, with the least and "
        "greatest gain. The difference is the mean gain again, with its 95% interval from a paired "
        "bootstrap of the test split, and Holm's correction covers the rows of one size. "
        f"Coverage and accuracy are at {settings.usable_at:g}."
    )
    columns = [
        text("model"),
        text("family"),
        number("labels", "Labels", ".0f"),
        number("draws", "Draws", "d"),
        N,
        number("head_auroc", "Head AUROC"),
        number("platt_auroc", "Platt AUROC"),
        estimate("gain", "Gain", "+.3f"),
        number("share_positive", "Draws that gain", ".0%"),
        *TEST,
        *(
            number(f"{arm}_{name}", f"{arm.capitalize()} {name}", ".1%")
            for arm in ("head", "platt")
            for name in ("coverage", "accuracy")
        ),
    ]
    return Table("A head against Platt scaling, on few labels", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding | None:
    run = frame.drop_nulls("verdict")
    if run.is_empty():
        return None
    labels = run["labels"].to_numpy().min()
    return tested(
        frame.filter(labels=labels),
        f"With {labels:.0f} labels, a head in place of Platt scaling",
        GAIN_OR_HARM,
        "test",
        lambda row: change(row, f"{row['model']}, {row['family']}, mean AUROC over the draws"),
    )
