"""Put the scores of a study's own models and of its imports into one frame."""

import polars as pl

from vlmcal.data.ordering import in_order
from vlmcal.stats.groups import join_groups


def merge_scores(frames: list[pl.DataFrame], order: dict[str, list[str]]) -> pl.DataFrame:
    """A score that only some models have is null for the others.

    Groups that share an image become one, as they do among the study's own rows, so that an item
    has the same group for every model.
    """
    scores = pl.concat(frames, how="diagonal_relaxed")
    group, image = scores.select("group", "image_id").drop_nulls().unique().get_columns()
    if joined := dict(zip(group, join_groups(group.to_list(), image.to_list()), strict=True)):
        scores = scores.with_columns(pl.col("group").replace(joined))
    return scores.sort(*in_order(order), "item_id", "wording")
