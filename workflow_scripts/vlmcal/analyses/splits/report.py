"""The tables and cautions of the analysis `splits`."""

import polars as pl

from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "After duplicates were removed. Copies of one source photo count as one photo. An item has "
        "no label while it is sealed or waits for review. Wanted is the size of the data set's "
        "sample."
    )
    columns = [
        text("dataset"),
        text("family"),
        text("source"),
        text("split"),
        number("photos", "Photos", "d"),
        N,
        number("wanted", "Wanted", "d"),
        number("labelled", "Labelled", "d"),
        number("yes", "Yes", "d"),
    ]
    return Table("Splits", caption, frame, columns)


def duplicates_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Each repeats a training or development photo. The distance is between 256-bit perceptual "
        "hashes."
    )
    columns = [
        text("dataset"),
        text("image"),
        text("match_dataset", "Found in"),
        text("match", "As"),
        text("cause"),
        number("distance", "Distance", "d"),
    ]
    return Table("Test photos removed as duplicates", caption, frame, columns)


def cautions(frame: pl.DataFrame) -> list[str]:
    drawn = frame.group_by("dataset", "split", maintain_order=True)
    sizes = drawn.agg(pl.col("n").sum(), pl.col("wanted").first())
    short = sizes.filter(pl.col("n") < pl.col("wanted")).rows()
    return [
        f"The {split} split of {name} has {n} of {wanted} items."
        for name, split, n, wanted in short
    ]


def duplicate_cautions(frame: pl.DataFrame) -> list[str]:
    removed = frame["image_id"].n_unique()
    return (
        [f"Test photos removed because they repeat a training photo: {removed}."] if removed else []
    )
