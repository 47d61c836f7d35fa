"""The only changes that a deposit makes to a frame: in images' file names, and to keep a seal."""

import polars as pl

from vlmcal.deposit.private import Private

FILE_NAMES = ("image", "match")
ITEM = ["dataset", "item_id"]
REVIEW_COUNTS = ("dataset", "split", "ratings", "outcome")  # all that a sealed report shows


def with_plain_file_names(frame: pl.DataFrame, private: Private, kinds: set[str]) -> pl.DataFrame:
    """Results know an image by its digest, so they do not depend on its name."""
    for column in (name for name in FILE_NAMES if frame.schema.get(name) == pl.String):
        names = frame[column].drop_nulls().unique().sort()
        plain = {name: private.scrubbed(name, kinds) for name in names}
        frame = frame.with_columns(pl.col(column).replace(plain)) if plain else frame
    return frame


def under_seal(frame: pl.DataFrame, sealed_items: pl.DataFrame) -> pl.DataFrame:
    """Withhold what gives a test label away, though it is none.

    A file's name often spells the label, and so does the order of items that were read from a
    folder for each class. A label's review, beside the rater's reply, tells what the label is.
    """
    if {*REVIEW_COUNTS} <= {*frame.columns}:
        withheld = [name for name in frame.columns if name not in REVIEW_COUNTS]
        return _sorted_among_themselves(_blank(frame, withheld), _is_test(frame), REVIEW_COUNTS)
    if {"image", "split"} <= {*frame.columns}:
        frame = _blank(frame, ["image"])
    if {*ITEM} <= {*frame.columns}:
        marked = sealed_items.unique().with_columns(sealed=True)
        found = frame.select(ITEM).join(marked, on=ITEM, how="left", maintain_order="left")
        frame = _sorted_among_themselves(frame, found["sealed"].is_not_null(), tuple(ITEM))
    return frame


def _is_test(frame: pl.DataFrame) -> pl.Series:
    return frame["split"].eq_missing("test")


def _blank(frame: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    return frame.with_columns(pl.when(~_is_test(frame)).then(pl.col(name)) for name in columns)


def _sorted_among_themselves(
    frame: pl.DataFrame, chosen: pl.Series, by: tuple[str, ...]
) -> pl.DataFrame:
    """The chosen rows change places with each other, and all others stay where they are."""
    places = chosen.arg_true()
    rows = frame.select(by).with_row_index().filter(chosen).sort(by, maintain_order=True)["index"]
    order = frame.select(by).with_row_index()["index"]
    return frame[order.scatter(places, rows)] if len(places) else frame
