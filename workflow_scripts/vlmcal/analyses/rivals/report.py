"""The table and cautions of the analysis `rivals`."""

import polars as pl

from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Accuracy on the whole test split, after each family's own calibration and with no "
        "abstention. Any verdict but the one that means yes counts as no, and so does a reply that "
        "could not be read. p is exact McNemar's over the bootstrap's unit, uncorrected."
    )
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
    return Table("Against a rival's verdict", caption, frame, columns)


def cautions(frame: pl.DataFrame) -> list[str]:
    unread = frame.filter(pl.col("unread") > 0.1 * pl.col("n")).select("rival", "unread", "n")
    return [
        f"{count:.0f} of {n} verdicts of {rival} could not be read, and count as no."
        for rival, count, n in unread.unique(maintain_order=True).rows()
    ]
