"""Narrow a statistic to the rows that headline it."""

import polars as pl

from vlmcal import registry
from vlmcal.analyses.settings import MainStrategies
from vlmcal.analyses.verdicts import LEAST_READ
from vlmcal.names import POOLED


def pooled(frame: pl.DataFrame) -> pl.DataFrame:
    """The pooled rows. A study with one data set has none, and needs none."""
    return frame.filter(dataset=POOLED) if POOLED in frame["dataset"] else frame


def by_kind(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(pl.col("kind") != "all")


def across_kinds(frame: pl.DataFrame) -> pl.DataFrame:
    """All kinds together, or the only kind that a strategy has."""
    is_all = pl.col("kind") == "all"
    return frame.filter(is_all | ~is_all.any().over("strategy"))


def main_strategies(frame: pl.DataFrame, settings: MainStrategies) -> pl.DataFrame:
    """The rows of the study's main strategies, or all rows if it has none of those."""
    main = frame.filter(pl.col("strategy").is_in(settings.main_strategies))
    return main if main.height else frame


def lead(frame: pl.DataFrame) -> pl.DataFrame:
    """The broadest rows of one strategy, chosen without a look at any result.

    It is the one whose replies could be read in most rows: sampling, or else the study's first.
    """
    rows = across_kinds(pooled(frame))
    if rows.is_empty():
        return rows
    read = (pl.col("read_share") >= LEAST_READ).sum().alias("read")
    ranked = rows.group_by("strategy", maintain_order=True).agg(read)
    ranked = ranked.sort(
        "read",
        pl.col("strategy").is_in(registry.strategy.names(lambda own: own.leads)),
        descending=True,
        maintain_order=True,
    )
    return rows.filter(strategy=ranked["strategy"][0])


def tier_of(size: float | None) -> str:
    """The medical paper's tier of a model with this many billions of parameters."""
    if size is None:
        return "size not given"
    return "under 5B" if size < 5 else "5B to 20B" if size <= 20 else "over 20B"


def with_tier(frame: pl.DataFrame, sizes: dict[str, float | None]) -> pl.DataFrame:
    tiers = {model: tier_of(size) for model, size in sizes.items()}
    tier = pl.col("model").replace_strict(tiers, default=tier_of(None), return_dtype=pl.String)
    return frame.with_columns(tier=tier)
