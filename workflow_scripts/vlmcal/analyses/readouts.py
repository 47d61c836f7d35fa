"""Pick each model's own readout from the scores, and a frame's families."""

from collections.abc import Iterator

import polars as pl

from vlmcal.analyses.settings import Readouts
from vlmcal.names import POOLED

RAW, SHARED, FAMILY = ARMS = ("raw", "shared", "family")
CLIPPED = "_clipped"


def native(scores: pl.DataFrame, settings: Readouts, wording: str = "original") -> pl.DataFrame:
    """The yes/no rows of each model's own readout. An imported model has none."""
    own = pl.col("model").replace_strict(settings.readouts, default=None, return_dtype=pl.String)
    return scores.filter(pl.col("strategy") == own, kind="closed", wording=wording)


def families(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """All families together, and then each, if there are several."""
    yield POOLED, rows
    if rows["family"].n_unique() > 1:
        for (family,), part in rows.group_by("family", maintain_order=True):
            yield str(family), part


def in_both_orders(scores: pl.DataFrame) -> pl.DataFrame:
    """The yes/no rows of the readout that asks in both orders, where it worked."""
    return scores.filter(kind="closed").drop_nulls("logit_yes_yes_first")
