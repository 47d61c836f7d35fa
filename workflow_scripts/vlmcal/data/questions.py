"""What model jobs may know of a data set: its images and questions, and no answer."""

from typing import TypeVar

import polars as pl

# These columns identify what a model was asked. Only a choice has options, so a join on them needs
# `nulls_equal=True`.
QUESTION = ["image_id", "question", "kind", "options"]
ASKED = ["model", "dataset", *QUESTION]  # the same, across a whole study
OTHER_WORDINGS = ["paraphrase", "shared"]
QUESTION_SCHEMA = pl.Schema(
    {**dict.fromkeys(QUESTION[:-1], pl.String()), "options": pl.List(pl.String)}
)
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def with_options(frame: Frame) -> Frame:
    """A frame without any choice may lack the column, as the first release's outputs do."""
    options = pl.col("options") if "options" in frame.collect_schema() else pl.lit(None)
    return frame.with_columns(options=options.cast(QUESTION_SCHEMA["options"]))


def wordings(items: pl.DataFrame) -> pl.DataFrame:
    """A row for each item as it is written, and one for each other wording of a closed item."""
    items = with_options(items)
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
