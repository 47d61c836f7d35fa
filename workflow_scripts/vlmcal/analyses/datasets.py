"""How large is each data set? Table 5 of the medical paper."""

from typing import Any

import polars as pl

from vlmcal.study.catalogue import POOLED


def compute(items: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    if items["dataset"].n_unique() > 1:
        items = pl.concat([items, items.with_columns(dataset=pl.lit(POOLED))])
    failed = settings["failed"] | {POOLED: sum(settings["failed"].values())}
    return (
        items.group_by("dataset", maintain_order=True)
        .agg(
            images=pl.col("image_id").n_unique(),
            open=(pl.col("kind") == "open").sum(),
            closed=(pl.col("kind") == "closed").sum(),
            n=pl.len(),
        )
        .with_columns(failed=pl.col("dataset").replace_strict(failed))
    )
