"""The tables and finding of the analysis `scaling`."""

import polars as pl

from vlmcal.analyses.scope import by_strategy, lead
from vlmcal.reporting.finding import Finding, across_strategies, change, tested
from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, Table, estimate, number, paired_test, text
from vlmcal.reporting.terms import title

WAYS = {"lower": "lowered the ACE", "higher": "raised the ACE"}
ONE_ENTRY = "Of entries that vary a model's seed or prompts, one stands for each size."


def scaling_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Whether the larger model has a lower ACE",
        "On the questions where both models gave a confidence, with tied answers sharing their "
        "mean. Holm's correction covers each strategy's steps. " + ONE_ENTRY,
        "ACE, larger",
        "ACE, smaller",
    )


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Changes are the larger model's value minus the smaller's. Parsed is the lower of their "
        f"two parse rates. {ONE_ENTRY} {FLOOR_NOTE}"
    )
    changes = ("ACE", "ECE", "AUROC", "Gap", "Accuracy")
    columns = [
        text("dataset"),
        text("smaller"),
        text("larger"),
        text("strategy"),
        text("kind"),
        *COUNTS,
        estimate("ace_smaller", "ACE, smaller"),
        estimate("ace_larger", "ACE, larger"),
        *(number(f"{name.lower()}_change", f"{name} change", "+.3f") for name in changes),
    ]
    return Table("One step up in size", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding | None:
    if not lead(frame)["verdict"].count():
        return None
    return across_strategies(by_strategy(frame), WAYS, _steps)


def _steps(rows: pl.DataFrame) -> Finding:
    return tested(
        rows,
        f"With {title(rows['strategy'][0])} confidence, taking the next larger model",
        WAYS,
        "step",
        lambda row: change(row, f"{row['smaller']} to {row['larger']}, ACE"),
    )
