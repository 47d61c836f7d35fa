"""What did the two ratings, and then a person, make of the data sets' labels?"""

import polars as pl


def compute(reviews: pl.DataFrame) -> pl.DataFrame:
    counts = {
        "ratings": ("for", "against", "divided"),
        "outcome": ("confirmed", "upheld", "overturned", "unclear", "pending"),
    }
    sums = ((pl.col(name) == value).sum().alias(value) for name in counts for value in counts[name])
    return (
        reviews.group_by("dataset", "split")
        .agg(pl.len().alias("n"), *sums)
        .sort("dataset", "split")
    )
