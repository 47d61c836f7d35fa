"""The table, finding and cautions of the analysis `incumbent`."""

import polars as pl

from vlmcal.analyses.verdicts import notes_on_verdicts
from vlmcal.reporting.finding import MOST_DETAILS, WHICH_MODEL, Finding, with_interval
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
    count = frame["verdict"].count()
    headline = f"{incumbent} stays: no challenger clearly beat it ({count} tested)."
    if chosen != incumbent:
        headline = f"{chosen} replaces {incumbent}: its AURC is significantly lower."
    ranked = frame.drop_nulls("difference_low").sort(pl.col("challenger") != chosen, "difference")
    details = [
        f"AURC of {row['challenger']} less {incumbent} is {with_interval(row)}."
        for row in ranked.head(MOST_DETAILS).to_dicts()
    ]
    answer = " ".join([headline, *details[:1]])
    return Finding(headline, details, question=WHICH_MODEL, answer=answer)


def cautions(frame: pl.DataFrame) -> list[str]:
    return notes_on_verdicts(frame, "incumbent")
