"""What model jobs may know of a data set: its images and questions, and no answer."""

import polars as pl

QUESTION = ["image_id", "question", "kind"]  # the columns that identify what a model was asked
ASKED = ["model", "dataset", *QUESTION]  # the same, across a whole study


def wordings(items: pl.DataFrame) -> pl.DataFrame:
    """A row for each item as it is written, and one for each closed item's paraphrase."""
    original = items.with_columns(wording=pl.lit("original"))
    paraphrased = items.filter(pl.col("paraphrase").is_not_null(), kind="closed").with_columns(
        question="paraphrase", wording=pl.lit("paraphrase")
    )
    return pl.concat([original, paraphrased]).drop("paraphrase")


def questions_of(items: pl.DataFrame, shards: int) -> pl.DataFrame:
    bucket = pl.col("image_id").str.slice(0, 8).str.to_integer(base=16) % shards
    columns = [*QUESTION, "wording", "image"]
    return wordings(items).select(*columns, shard=bucket).unique().sort(columns)
