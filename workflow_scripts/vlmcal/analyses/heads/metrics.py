"""Every metric of every arm on every test set: Table 5 of the yes/no paper."""

from typing import Any

import polars as pl

from vlmcal.analyses.deciding import describe, frame_of, metric_names, parts, with_intervals
from vlmcal.analyses.heads.arms import SET, own_arms


def compute(predictions: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    names, rows = metric_names(settings["thresholds"]), []
    for key, own in parts(own_arms(predictions), *SET, "arm"):
        says_yes = pl.col("logit") >= 0
        row = own.select(
            parse_rate=pl.col("logit").count() / pl.len(),
            distinct_values=pl.col("logit").drop_nulls().n_unique(),
            accuracy_on_yes=says_yes.filter("label").mean(),
            accuracy_on_no=(~says_yes).filter(~pl.col("label")).mean(),
        )
        rows.append(key | row.row(0, named=True) | describe(own, names, settings))
    extras = ["ece_floor", "accuracy_on_yes", "accuracy_on_no", "parse_rate", "distinct_values"]
    return frame_of(rows, [*SET, "arm"], [*with_intervals(names), *extras])
