"""The table of the analysis `head_fits`."""

import polars as pl

from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "From the training and development splits alone. AUROC and ECE are out of fold at the "
        "chosen C, which flatters them a little. A head has a slope and an intercept only if its "
        "ECE called for a Platt step."
    )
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
    return Table("Fitted heads", caption, frame, columns)
