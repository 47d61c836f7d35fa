"""One metric, with a column for each calibrator."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import CELL, COUNTS, Table, estimate

CAPTION = (
    "Mean and standard deviation over the folds, on held-out answers. Beside ECE and ACE, the "
    "noise floor is in brackets."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    metric, methods = settings["metric"], frame["method"].unique(maintain_order=True)
    endings = [end for end in ("", "_sd", "_floor") if metric + end in frame.columns]
    key = ["model", "dataset", "strategy", "kind", "n", "parse_rate"]
    wide = frame.group_by(key, maintain_order=True).agg(
        *(
            pl.col(metric + end).filter(pl.col("method") == method).first().alias(method + end)
            for method in methods
            for end in endings
        ),
        pl.col("note").filter(pl.col(metric).is_null()).first(),
    )
    columns = [*CELL, *COUNTS, *(estimate(method, method) for method in methods)]
    return Table(f"{metric.upper()} by calibrator", CAPTION, wide, columns)
