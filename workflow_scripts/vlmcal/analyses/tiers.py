"""The medical paper's three tiers of model size."""

import polars as pl


def tier_of(size: float | None) -> str:
    """`size` is in billions of parameters."""
    if size is None:
        return "size not given"
    return "under 5B" if size < 5 else "5B to 20B" if size <= 20 else "over 20B"


def with_tier(frame: pl.DataFrame, sizes: dict[str, float | None]) -> pl.DataFrame:
    tiers = {model: tier_of(size) for model, size in sizes.items()}
    return frame.with_columns(tier=pl.col("model").replace_strict(tiers, return_dtype=pl.String))
