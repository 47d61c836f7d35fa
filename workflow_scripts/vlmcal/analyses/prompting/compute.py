"""Does any strategy give better confidences? Figures 2, 7 and 8 of the medical paper."""

import polars as pl

from vlmcal.analyses.scope import pooled, with_tier
from vlmcal.analyses.settings import Sizes
from vlmcal.names import POOLED
from vlmcal.stats.calibration_error import ERRORS


def compute(overconfidence: pl.DataFrame, settings: Sizes) -> pl.DataFrame:
    """Each model's values, then as model "mean" the mean over the models of each size tier."""
    key = ["tier", "dataset", "strategy", "kind"]
    values = ["parse_rate", "accuracy", *ERRORS, "auroc"]
    models = with_tier(overconfidence, settings.sizes).with_columns(is_mean=False)
    lacking = pl.col("auroc").null_count()
    notes = [
        pl.when(lacking > 0).then(
            pl.format("undefined in part for {} of {} models", lacking, pl.len())
        ),
        pl.when(pl.col("item_set").n_unique() > 1).then(
            pl.lit("the models answered different items, and n is the fewest")
        ),
    ]
    averaged = models
    if models["dataset"].n_unique() > 1:  # a model with one data set counts among the pooled too
        whole = pooled(models).with_columns(dataset=pl.lit(POOLED))
        averaged = pl.concat([whole, models.filter(pl.col("dataset") != POOLED)])
    means = averaged.group_by(key, maintain_order=True).agg(
        pl.col("n").min(),
        pl.col(values).mean(),
        note=pl.concat_str(notes, separator="; ", ignore_nulls=True).replace("", None),
    )
    means = means.with_columns(model=pl.lit("mean"), is_mean=True)
    columns = [*key, "model", "is_mean", "n", *values, "note"]
    return pl.concat([means.select(columns), models.select(columns)])
