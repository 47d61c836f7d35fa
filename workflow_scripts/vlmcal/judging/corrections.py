"""The verdicts that a user can check or override, and the random sample of them."""

from collections.abc import Collection, Mapping

import polars as pl

from vlmcal.digests import digest, seed_from

ANSWER = ["model", "dataset", "item_id", "strategy"]
ITEM = ["dataset", "item_id"]
OVERRIDE = "override"  # the `label_source` of a row whose verdict the user has replaced
Graded = tuple[str, str, str]  # an import, model and strategy whose grades came with its rows


def verdict_id(question: str | None, answer: str, references: list[str]) -> str:
    """Name what the judge was asked, whoever gave the answer and whatever the verdict was.

    The letter keeps spreadsheets from reading a number.
    """
    return f"v{digest([question or '', answer, sorted(references)])[:15]}"


def verdicts_of(
    rows: pl.DataFrame, items: pl.DataFrame, graded: Collection[Graded], column: str = "answer"
) -> pl.DataFrame:
    """The rows whose answer went to the judge, with `references` and a `verdict_id`.

    A sealed item has no references, and so no verdict.
    """
    given = pl.DataFrame(
        list(graded),
        schema=dict.fromkeys(["dataset", "model", "strategy"], pl.String),
        orient="row",
    )
    rows = rows.filter(kind="open").join(given, on=given.columns, how="anti")
    rows = rows.join(items.select(*ITEM, "references"), on=ITEM)
    rows = rows.filter(
        pl.col(column).is_not_null(), ~pl.col("references").list.contains(pl.col(column))
    )
    asked = rows.select("question", column, "references").iter_rows()
    return rows.with_columns(
        verdict_id=pl.Series([verdict_id(*own) for own in asked], dtype=pl.String)
    )


def overridden_rows(
    rows: pl.DataFrame,
    items: pl.DataFrame,
    graded: Collection[Graded],
    overrides: Mapping[str, bool],
) -> pl.DataFrame:
    """The new grade of each row that shares an overridden verdict, and that of all its draws."""
    first, second = (
        verdicts_of(rows, items, graded, column)
        .select(*ANSWER, looked_up(overrides).alias(name))
        .drop_nulls(name)
        for name, column in {"override": "answer", "all_draws_override": "all_draws_answer"}.items()
    )
    return first.join(second, on=ANSWER, how="full", coalesce=True).sort(ANSWER)


def with_overrides(scores: pl.DataFrame, overridden: pl.DataFrame) -> pl.DataFrame:
    both = scores.join(overridden, on=ANSWER, how="left", maintain_order="left", validate="m:1")
    is_kept, has_draws = pl.col("override").is_null(), pl.col("all_draws_correct").is_not_null()
    return both.with_columns(
        correct=pl.coalesce("override", "correct"),
        label_source=pl.when(is_kept).then("label_source").otherwise(pl.lit(OVERRIDE)),
        all_draws_correct=pl.when(has_draws).then(
            pl.coalesce("all_draws_override", "all_draws_correct")
        ),
    ).select(scores.columns)


def looked_up(answers: Mapping[str, bool | None]) -> pl.Expr:
    """The user's answer for each row's `verdict_id`, or null."""
    yes, no = ([key for key, own in answers.items() if own is value] for value in (True, False))
    name = pl.col("verdict_id")
    return pl.when(name.is_in([*yes, *no])).then(name.is_in(yes))


def with_places(verdicts: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Give each item a random `place` in [0, 1). The sample is the items below a threshold.

    A place depends on no other item and on no model. So drawing again gives the same sample, and
    whatever joins the study later has had the same chance as the rest.
    """
    items = verdicts.select(ITEM).unique()
    places = [seed_from("judge", seed, *item) % 2**52 / 2**52 for item in items.iter_rows()]
    items = items.with_columns(place=pl.Series(places, dtype=pl.Float64))
    return verdicts.join(items, on=ITEM, maintain_order="left")


def threshold_for(placed: pl.DataFrame, size: int) -> float:
    """The threshold below which the items have `size` distinct verdicts, or just over that."""
    firsts = placed.group_by("verdict_id").agg(pl.col("place").min())["place"].sort()
    if size >= len(firsts):
        return 1.0
    later = placed.filter(pl.col("place") > firsts[size - 1])["place"]
    return float(later.to_numpy().min(initial=1.0))
