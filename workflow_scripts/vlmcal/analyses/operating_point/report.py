"""The table of the analysis `operating_point`."""

import polars as pl

from vlmcal.analyses.operating_point import Target
from vlmcal.reporting.table import N, Table, estimate, number, text


def table(frame: pl.DataFrame, settings: Target) -> Table:
    caption = (
        "The lowest threshold at which the family arm, out of fold, is "
        f"{settings.target:.0%} accurate on the development items that it answers. It is no "
        "guarantee, least of all where these are few."
    )
    columns = [
        text("model"),
        text("family"),
        number("threshold", "Threshold"),
        number("dev_answered", "Answered on dev", ".0f"),
        text("split"),
        N,
        estimate("coverage", "Coverage", ".1%"),
        estimate("accuracy", "Accuracy", ".1%"),
    ]
    return Table("Thresholds for a target accuracy", caption, frame, columns)
