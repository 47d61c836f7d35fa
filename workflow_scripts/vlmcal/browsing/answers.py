"""Gather each graded answer with its replies, references and verdict, confident errors first."""

from typing import NamedTuple

import polars as pl

from vlmcal.data.questions import QUESTION, with_options
from vlmcal.planning.plan import Plan
from vlmcal.protocol.corrections import Corrections

MOST_REPLIES, MOST_LETTERS = 5, 4000  # of one answer's distinct replies, and of each
WRONG, UNREAD, RIGHT = "wrong", "unread", "right"
ITEM, ANSWER = ["dataset", "item_id"], ["model", "dataset", "strategy"]
_VERDICT = {"verdict_id": pl.String, **dict.fromkeys(["accepted", "override"], pl.Boolean)}
_VERDICT |= dict.fromkeys(["drawn", "checked"], pl.Boolean)


class Answers(NamedTuple):
    rows: pl.DataFrame
    ungraded: int  # left out, as their labels are sealed or unsettled
    unchecked: int  # left out, as their grades would spoil the blind check of the judge


def gather_answers(plan: Plan) -> Answers:
    scores = with_options(_scan(plan, plan.frames("scores"))).collect()
    is_graded = pl.col("correct").is_not_null()
    if plan.protocol.sealed:
        is_graded &= pl.col("split").ne_missing("test")
    graded = scores.filter(is_graded).lazy()
    items = _scan(plan, plan.frames("all_items")).select(*ITEM, "references", "image")
    verdicts = pl.LazyFrame(schema=dict.fromkeys([*ANSWER, "item_id"], pl.String) | _VERDICT)
    if files := plan.frames("verdicts"):
        verdicts = _scan(plan, files).select(verdicts.collect_schema().names())
    rows = (
        _with_replies(plan, graded)
        .join(items, on=ITEM, how="left")
        .join(verdicts, on=[*ANSWER, "item_id"], how="left")
        .with_columns(
            outcome=pl.when("correct")
            .then(pl.lit(RIGHT))
            .when(pl.col("answer").is_null() & (pl.col("status") != "ok"))
            .then(pl.lit(UNREAD))
            .otherwise(pl.lit(WRONG))
        )
        .sort(
            ["correct", "confidence", *ANSWER, "item_id", "wording"],
            descending=[False, True, False, False, False, False, False],
            nulls_last=True,
        )
        .collect()
    )
    # The sheets are read as they stand now, since a sample is drawn after the run.
    sheets, verdict = Corrections.of(plan.study, plan.file), pl.col("verdict_id")
    is_drawn = pl.col("drawn") | verdict.is_in([*sheets.listed])
    shown = rows.filter(~(is_drawn & ~verdict.is_in([*sheets.checks])).fill_null(False))
    return Answers(shown, scores.height - rows.height, rows.height - shown.height)


def _with_replies(plan: Plan, scores: pl.LazyFrame) -> pl.LazyFrame:
    """A model's own replies are known by what it was asked, and imported ones by their item."""
    own, found = plan.frames("answers"), []
    is_own = pl.col("model").is_in([*plan.study.models])
    if own:
        spare = pl.col("role").is_in(plan.strategies(lambda strategy: strategy.has_spare_draws))
        used = pl.col("model").replace_strict(plan.draws_used, return_dtype=pl.Int64)
        replies = with_options(_scan(plan, own)).filter(~spare | (pl.col("draw") < used))
        keys = [*ANSWER, *QUESTION]
        distinct = _distinct(replies, keys)
        found.append(scores.filter(is_own).join(distinct, keys, "left", nulls_equal=True))
    if imported := [file for file in plan.frames("all_answers") if file not in own]:
        keys = [*ANSWER, "item_id"]
        distinct = _distinct(_scan(plan, imported).rename({"image_id": "item_id"}), keys)
        found.append(scores.filter(~is_own).join(distinct, keys, "left"))
    return pl.concat(found)


def _distinct(replies: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Each answer's commonest replies on the unaltered image, with how often each was drawn."""
    text = pl.col("text")
    cut = pl.when(text.str.len_chars() > MOST_LETTERS).then(text.str.head(MOST_LETTERS) + " [...]")
    return (
        replies.rename({"role": "strategy"})
        .filter(text.is_not_null(), view=0)
        .group_by(*keys, "text")
        .agg(pl.col("answer").first(), count=pl.len())
        .sort(["count", "text"], descending=[True, False])
        .group_by(keys)
        .agg(
            replies=pl.struct(cut.otherwise(text), "answer", "count").head(MOST_REPLIES),
            draws=pl.col("count").sum(),
        )
    )


def _scan(plan: Plan, files: list[str]) -> pl.LazyFrame:
    scans = [pl.scan_parquet(plan.folder / f, glob=False, hive_partitioning=False) for f in files]
    return pl.concat(scans, how="diagonal_relaxed")
