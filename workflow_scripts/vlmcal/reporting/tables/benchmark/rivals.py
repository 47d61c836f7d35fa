"""Each calibrated model against each rival."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, number, text

CAPTION = (
    "Accuracy on the whole test split, after each family's own calibration and with no "
    "abstention. Any verdict but the one that means yes counts as no, and so does a reply that "
    "could not be read. p is exact McNemar's over the bootstrap's unit, uncorrected."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("model"),
        text("rival"),
        N,
        number("accuracy", "Accuracy", ".1%"),
        number("rival_accuracy", "Rival's", ".1%"),
        number("unread", "Unread", ".0f"),
        number("only_ours", "Only the model right", ".0f"),
        number("only_rival", "Only the rival right", ".0f"),
        number("p", "p", ".4f"),
    ]
    return Table("Against a rival's verdict", CAPTION, frame, columns)
