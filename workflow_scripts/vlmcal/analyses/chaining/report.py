"""The table of the analysis `chaining`."""

import polars as pl

from vlmcal.analyses.chaining import ChainSettings
from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame, settings: ChainSettings) -> Table:
    chain = settings.chain
    caption = (
        f"The shared head of {chain.then}, gated by that of {chain.gate}, both at "
        f"{settings.threshold:g}. Shares are of all n photos, except accuracy "
        "(of those answered) and yeses answered (of those labelled yes)."
    )
    columns = [
        text("model"),
        text("photos"),
        text("rule"),
        N,
        number("runs", "Runs", ".1%"),
        number("coverage", "Coverage", ".1%"),
        number("accuracy", "Accuracy", ".1%"),
        number("yes_answered", "Yeses answered", ".1%"),
        number("confident_yes", "Confident yes", ".1%"),
    ]
    return Table("Chaining", caption, frame, columns)
