"""Narrow a statistic to the rows that headline it."""

import polars as pl

from vlmcal import registry
from vlmcal.analyses.settings import MainStrategies
from vlmcal.analyses.verdicts import LEAST_READ
from vlmcal.names import POOLED
from vlmcal.reporting.finding import listed
from vlmcal.reporting.terms import title

SUBJECTS = ("model", "model_a", "model_b", "smaller", "larger")  # say whom a row is about


def pooled(frame: pl.DataFrame) -> pl.DataFrame:
    """The pooled rows. A model with one data set has none, and keeps the rows of that."""
    return _preferred(frame, pl.col("dataset") == POOLED)


def by_kind(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(pl.col("kind") != "all")


def across_kinds(frame: pl.DataFrame) -> pl.DataFrame:
    """All kinds together, or the only kind that a model has under a strategy."""
    return _preferred(frame, pl.col("kind") == "all")


def main_strategies(frame: pl.DataFrame, settings: MainStrategies) -> pl.DataFrame:
    """The rows of the study's main strategies, and all rows of a model that has none of those."""
    is_main = pl.col("strategy").is_in(settings.main_strategies)
    return frame.filter(is_main | ~is_main.any().over("model"))


def _preferred(frame: pl.DataFrame, is_wanted: pl.Expr) -> pl.DataFrame:
    """The wanted rows, and all rows of any subject and strategy that has none of them."""
    keys = [name for name in (*SUBJECTS, "strategy") if name in frame.columns]
    return frame.filter(is_wanted | ~(is_wanted.any().over(keys) if keys else is_wanted.any()))


def by_strategy(frame: pl.DataFrame) -> list[pl.DataFrame]:
    """The broadest rows of each strategy, in an order that owes nothing to any result.

    First comes one whose replies could be read in most of its rows, and in the most rows: sampling,
    or else the study's first. Where none could be read, it is the one that was read best.
    """
    leading = registry.strategy.names(lambda own: own.leads)

    def rank(rows: pl.DataFrame) -> tuple[bool, int, float, bool]:
        shares = rows["read_share"].drop_nulls().to_numpy()
        read = int((shares >= LEAST_READ).sum())
        best = 0 if read else shares.max(initial=0)
        return 2 * read > len(shares), read, best, rows["strategy"][0] in leading

    return sorted(across_kinds(pooled(frame)).partition_by("strategy"), key=rank, reverse=True)


def lead(frame: pl.DataFrame) -> pl.DataFrame:
    """The rows of the strategy that heads a finding."""
    return next(iter(by_strategy(frame)), frame.clear())


def left_out(frame: pl.DataFrame) -> list[str]:
    """A sentence on the models that lack the strategy which `lead` takes, if there are any."""
    led = lead(frame)
    others = frame.filter(~pl.col("model").is_in(led["model"].implode()))
    if others.is_empty():
        return []
    return [
        f"Not counted here, for lack of the strategy {title(led['strategy'][0])}: "
        f"{listed(others['model'].unique(maintain_order=True))}. The table has their results."
    ]


def tier_of(size: float | None) -> str:
    """The medical paper's tier of a model with this many billions of parameters."""
    if size is None:
        return "size not given"
    return "under 5B" if size < 5 else "5B to 20B" if size <= 20 else "over 20B"


def with_tier(frame: pl.DataFrame, sizes: dict[str, float | None]) -> pl.DataFrame:
    tiers = {model: tier_of(size) for model, size in sizes.items()}
    tier = pl.col("model").replace_strict(tiers, default=tier_of(None), return_dtype=pl.String)
    return frame.with_columns(tier=tier)
