"""How many items of each family and source lie in each split, and where are their labels from?"""

import polars as pl

from vlmcal.analyses.splits import Samples


def compute(items: pl.DataFrame, settings: Samples) -> pl.DataFrame:
    wanted = {
        f"{dataset} {split}": sum(size.values()) if isinstance(size, dict) else size
        for dataset, sizes in settings.samples.items()
        for split, size in (sizes or {}).items()
    }
    yes = pl.when(pl.col("kind") != "choice").then(pl.col("references").list.first() == "yes")
    counts = items.group_by("dataset", "family", "source", "split").agg(
        photos=pl.col("group").n_unique(),
        n=pl.len(),
        labelled=pl.col("references").count(),
        yes=pl.when(yes.count() > 0).then(yes.sum()),
    )
    asked = pl.format("{} {}", "dataset", "split").replace_strict(
        wanted, default=None, return_dtype=pl.Int64
    )
    return counts.with_columns(wanted=asked).sort(
        pl.col("dataset").cast(pl.Enum(list(settings.samples))),
        "family",
        "source",
        pl.col("split").cast(pl.Enum(["train", "dev", "test"])),
    )
