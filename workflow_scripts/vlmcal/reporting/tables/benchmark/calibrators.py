"""The fitted Platt scalings."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import N, Table, number, text

CAPTION = (
    "Platt scaling of the logit, fitted on n development items: of the other families (shared), "
    "or of the family itself (family). The clipped arms first clip P(yes) at one in a million."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("model"),
        text("family"),
        text("arm"),
        N,
        number("slope", "Slope"),
        number("intercept", "Intercept"),
    ]
    return Table("Calibrators", CAPTION, frame, columns)
