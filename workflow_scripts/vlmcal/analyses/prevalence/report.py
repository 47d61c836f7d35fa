"""The table of the analysis `prevalence`."""

import polars as pl

from vlmcal.analyses.prevalence import PrevalenceSettings
from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame, settings: PrevalenceSettings) -> Table:
    caption = (
        f"The decisive test sets, reweighted so that {settings.prevalence:.1%} of the photos "
        "are a yes. No arm is refitted."
    )
    columns = [
        text("model"),
        text("task"),
        text("arm"),
        N,
        number("seen_prevalence", "Yes in the test set", ".1%"),
        number("threshold", "Threshold", "g"),
        number("coverage", "Coverage", ".1%"),
        number("accuracy", "Accuracy", ".1%"),
    ]
    return Table("Reweighted to another prevalence", caption, frame, columns)
