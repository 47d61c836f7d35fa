"""Settle the labels that results may use, and record where each came from."""

import polars as pl

from vlmcal.protocol.sheets import UNCLEAR, review_key

Ratings = dict[tuple[str, str], list[str | None]]  # by image id and question
REVIEW_SCHEMA = pl.Schema(
    dict.fromkeys(
        ["dataset", "split", "key", "image", "image_id", "question", "ratings", "outcome"],
        pl.String(),
    )
)


def review_labels(
    items: pl.DataFrame, ratings: Ratings, verdicts: dict[str, str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The items, of which the unsettled have lost their label, and the review of each.

    A person's verdict stands over the ratings. Only closed items are reviewed.
    """
    settled, reviews = [], []
    for item in items.iter_rows(named=True):
        if item["kind"] == "closed":
            asked, label = (item["image_id"], item["question"]), item["references"][0]
            key, rated = review_key(*asked), set(ratings[asked])
            verdict = verdicts.get(key)
            if verdict == UNCLEAR:
                outcome, source, final = UNCLEAR, UNCLEAR, None
            elif verdict:
                outcome, source = "upheld" if verdict == label else "overturned", "person"
                final = verdict
            elif rated == {label}:
                outcome, source, final = "confirmed", "data set and model", label
            else:
                outcome, source, final = "pending", "pending", None
            stance = "divided" if len(rated) > 1 or None in rated else "against"
            stance = "for" if rated == {label} else stance
            reviews.append(item | {"key": key, "ratings": stance, "outcome": outcome})
            item |= {"references": final and [final], "label_source": source}
        settled.append(item)
    return pl.DataFrame(settled, schema=items.schema), pl.DataFrame(reviews, schema=REVIEW_SCHEMA)


def seal(items: pl.DataFrame) -> pl.DataFrame:
    """Withhold the test labels, and the file names, which often spell them."""
    visible = pl.col("split").ne_missing("test")
    return items.with_columns(
        pl.when(visible).then("references"),
        pl.when(visible).then("image"),
        pl.when(visible).then("label_source").otherwise(pl.lit("sealed")),
    )
