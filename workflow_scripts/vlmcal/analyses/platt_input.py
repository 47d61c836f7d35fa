"""Should Platt scaling see the confidence or its logit?"""

from typing import Any

import polars as pl

from vlmcal.analyses.scope import by_kind
from vlmcal.stats.calibration_error import ERRORS
from vlmcal.study.catalogue import POOLED


def compute(posthoc: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    """Means over every model, data set and kind in which a fit was possible."""
    cells = by_kind(posthoc).filter(
        pl.col("method").str.contains("platt"), pl.col("dataset") != POOLED
    )
    fitted = pl.col("ece").is_not_null()
    return (
        cells.group_by("strategy", "method", maintain_order=True)
        .agg(
            pl.col("n").filter(fitted).sum(),
            parse_rate=(pl.col("parse_rate") * pl.col("n")).filter(fitted).sum()
            / pl.col("n").filter(fitted).sum(),
            cells=fitted.sum(),
            **{name: pl.col(name).mean() for name in (*ERRORS, "auroc")},
            note=pl.when(~fitted.all()).then(
                pl.format("{} cells had too little data", (~fitted).sum())
            ),
        )
        .fill_nan(None)
    )
