"""The heads and calibrators as they were fitted."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, number, text

CAPTION = (
    "From the training and development splits alone. AUROC and ECE are out of fold at the chosen "
    "C, which flatters them a little. A head has a slope and an intercept only if its ECE called "
    "for a Platt step."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("model"),
        text("task"),
        text("arm"),
        N,
        number("yes", "Yes", ".0f"),
        number("c", "C", "g"),
        number("held_out_auroc", "AUROC"),
        number("held_out_ece", "ECE"),
        number("slope", "Slope"),
        number("intercept", "Intercept"),
    ]
    return Table("Fitted heads", CAPTION, frame, columns)
