"""With few labels from a family, does a head beat Platt scaling?

The mean gain over the draws is tested. Holm's correction covers the rows of one size.
"""

import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.deciding import frame_of
from vlmcal.analyses.few_shots import summarise_draws
from vlmcal.analyses.verdicts import HEAD_VERDICTS, TEST_NUMBERS, judge_each

KEY = ["model", "family", "labels"]


def compute(draws: pl.DataFrame, settings: Resampling) -> pl.DataFrame:
    rows = [
        {name: value for name, value in row.items() if value is not None} | {"metric": "auroc"}
        for row in draws.unique(KEY, keep="first", maintain_order=True).drop("note").to_dicts()
    ]
    judge_each(rows, "labels", settings, HEAD_VERDICTS)
    tests = frame_of(rows, [*KEY[:2], "verdict"], ["labels", *TEST_NUMBERS]).drop("n")
    means = summarise_draws(draws, KEY[:2], ["gain"])
    both = means.join(tests, on=KEY, maintain_order="left", suffix="_of_test")
    return both.with_columns(note=pl.coalesce("note", "note_of_test")).drop("note_of_test")
