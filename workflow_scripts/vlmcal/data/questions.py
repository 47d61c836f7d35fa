"""What model jobs may know of a data set: its images and questions, and no answer."""

import polars as pl

QUESTION = ["image_id", "question", "kind"]  # the columns that identify what a model was asked
ASKED = ["model", "dataset", *QUESTION]  # the same, across a whole study
OTHER_WORDINGS = ["paraphrase", "shared"]


def wordings(items: pl.DataFrame) -> pl.DataFrame:
    """A row for each item as it is written, and one for each other wording of a closed item."""
    closed = items.filter(kind="closed")
    others = (
        closed.drop_nulls(name).with_columns(question=name, wording=pl.lit(name))
        for name in OTHER_WORDINGS
    )
    return pl.concat([items.with_columns(wording=pl.lit("original")), *others]).drop(OTHER_WORDINGS)


def questions_of(items: pl.DataFrame, shards: int) -> pl.DataFrame:
    bucket = pl.col("image_id").str.slice(0, 8).str.to_integer(base=16) % shards
    columns = [*QUESTION, "wording", "image"]
    return wordings(items).select(*columns, shard=bucket).unique().sort(columns)


def photos_of(items: pl.DataFrame) -> pl.DataFrame:
    columns = ["image_id", "image", "group", "split"]
    return items.select(columns).unique().sort(columns)
