"""The table, finding and cautions of the analysis `declared`."""

from collections import Counter

import polars as pl

from vlmcal.analyses.deciding import parts
from vlmcal.analyses.verdicts import INCONCLUSIVE, notes_on_verdicts
from vlmcal.reporting.finding import (
    MOST_DETAILS,
    NO_CLEAR_DIFFERENCE,
    WHICH_MODEL,
    Finding,
    Row,
    of,
    strongest,
    with_interval,
)
from vlmcal.reporting.table import TEST, N, Table, text
from vlmcal.reporting.terms import title

DECIDED = ["A better", "B better"]
MOST_PAIRS = 3  # on the first screen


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
    decided = primary.filter(pl.col("verdict").is_in(DECIDED)).height
    headline = f"The primary tests found {NO_CLEAR_DIFFERENCE} between models."
    if decided:
        headline = f"{of(decided, primary.height, 'primary test')} found one model better."
    details += map(_test, primary.drop_nulls("difference_low").head(MOST_DETAILS).to_dicts())
    pairs = (strongest(own, DECIDED) for own in primary.partition_by("comparison")[:MOST_PAIRS])
    answer = " ".join([headline, *(_test(row) for row in pairs if row)])
    return Finding(headline, details, question=WHICH_MODEL, answer=answer)


def _test(row: Row) -> str:
    a, b = row["model_a"], row["model_b"]
    readings = dict(zip(DECIDED, (f"{a} is better", f"{b} is better"), strict=True))
    reading = (readings | {INCONCLUSIVE: NO_CLEAR_DIFFERENCE}).get(row["verdict"], row["verdict"])
    return f"{title(row['metric'], 'metric')} of {a} less {b} is {with_interval(row)}: {reading}."


def cautions(frame: pl.DataFrame) -> list[str]:
    return notes_on_verdicts(frame, "declared comparisons")
