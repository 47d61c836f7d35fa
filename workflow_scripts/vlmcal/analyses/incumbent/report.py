"""The table, finding and cautions of the analysis `incumbent`."""

import polars as pl

from vlmcal.analyses.verdicts import notes_on_verdicts
from vlmcal.reporting.finding import Finding
from vlmcal.reporting.table import TEST, N, Table, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The challenger's pooled AURC after shared calibration, less the incumbent's. The "
        "incumbent stays unless a challenger is significantly lower, after Holm's correction over "
        "the challengers."
    )
    columns = [
        text("incumbent"),
        text("challenger"),
        N,
        *TEST,
        text("chosen"),
    ]
    return Table("Incumbent against challengers", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    incumbent, chosen = frame.select("incumbent", "chosen").row(0)
    if chosen != incumbent:
        return Finding(f"{chosen} replaces {incumbent}: its AURC is significantly lower.", [])
    count = frame["verdict"].count()
    return Finding(f"{incumbent} stays: no challenger clearly beat it ({count} tested).", [])


def cautions(frame: pl.DataFrame) -> list[str]:
    return notes_on_verdicts(frame, "incumbent")
