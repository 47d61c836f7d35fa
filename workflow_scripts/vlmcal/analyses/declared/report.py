"""The table, finding and cautions of the analysis `declared`."""

from collections import Counter

import polars as pl

from vlmcal.analyses.deciding import parts
from vlmcal.analyses.verdicts import INCONCLUSIVE, notes_on_verdicts
from vlmcal.reporting.finding import NO_CLEAR_DIFFERENCE, Finding, of
from vlmcal.reporting.table import TEST, N, Table, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "A less B, all families pooled, with 95% intervals from a paired bootstrap. Lower Brier "
        "scores and AURC are better. Holm's correction covers each test family. Accuracy has an "
        "exact McNemar test over the same unit."
    )
    columns = [
        text("split"),
        text("test_family"),
        text("arm"),
        text("comparison"),
        text("model_a", "A"),
        text("model_b", "B"),
        text("metric"),
        N,
        *TEST,
    ]
    return Table("Declared comparisons", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    details = []
    for key, rows in parts(frame, "test_family"):
        verdicts = Counter(
            rows["verdict"]
            .replace(INCONCLUSIVE, f"with {NO_CLEAR_DIFFERENCE}")
            .fill_null("not run")
            .sort()
        )
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        details.append(f"{key['test_family'][0].upper()}{key['test_family'][1:]}: {counts}.")
    primary = frame.filter(test_family="primary")
    decided = primary.filter(pl.col("verdict").str.ends_with("better")).height
    if not decided:
        return Finding(f"The primary tests found {NO_CLEAR_DIFFERENCE} between models.", details)
    return Finding(
        f"{of(decided, primary.height, 'primary test')} found one model better.", details
    )


def cautions(frame: pl.DataFrame) -> list[str]:
    return notes_on_verdicts(frame, "declared")
