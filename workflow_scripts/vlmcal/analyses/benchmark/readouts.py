"""Pick each model's own readout from the scores, and a frame's families."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from vlmcal.study.catalogue import POOLED

RAW, SHARED, FAMILY = ARMS = ("raw", "shared", "family")
CLIPPED = "_clipped"


def native(
    scores: pl.DataFrame, settings: dict[str, Any], wording: str = "original"
) -> pl.DataFrame:
    own = pl.col("model").replace_strict(settings["readouts"], return_dtype=pl.String)
    return scores.filter(pl.col("strategy") == own, wording=wording)


def families(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """All families together, and then each, if there are several."""
    yield POOLED, rows
    if rows["family"].n_unique() > 1:
        for (family,), part in rows.group_by("family", maintain_order=True):
            yield str(family), part
