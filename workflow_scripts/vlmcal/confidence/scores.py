"""Assemble `scores.parquet`."""

import polars as pl

from vlmcal.confidence.hallucination import clean_scores, hallucination_scores
from vlmcal.confidence.replies import READOUT_COLUMNS
from vlmcal.data.ordering import in_order
from vlmcal.data.questions import ASKED
from vlmcal.stats.groups import join_groups
from vlmcal.study.catalogue import HALLUCINATION_SCORES, READOUTS

COLUMNS = [
    *["model", "dataset", "item_id", "image_id", "question", "kind", "split", "family", "source"],
    *["strategy", "wording", "answer", "confidence", "correct", "status", *READOUT_COLUMNS],
    *["group", "label", "label_source", "read_share"],
    *["all_draws", "all_draws_confidence", "all_draws_correct"],
]


def assemble_scores(
    judged: pl.DataFrame,
    first_draws: pl.DataFrame,
    shares: pl.DataFrame,
    hallucination: list[pl.DataFrame],
    order: dict[str, list[str]],
) -> pl.DataFrame:
    """Rows follow the study's `order` of models, data sets and strategies, as all tables do."""
    details = first_draws.select(*ASKED, *READOUT_COLUMNS, "forced", "low_mass", strategy="role")
    status = (
        pl.when("low_mass")
        .then(pl.lit("low_mass"))
        .when(pl.col("answer").is_null(), pl.col("strategy").is_in(READOUTS))
        .then(pl.lit("error"))
        .when(pl.col("answer").is_null())
        .then(pl.lit("no_answer"))
        .when(pl.col("confidence").is_null())
        .then(pl.lit("no_confidence"))
        .when("forced")
        .then(pl.lit("forced"))
        .otherwise(pl.lit("ok"))
    )
    scores = judged.join(details, on=[*ASKED, "strategy"], how="left", validate="m:1")
    scores = scores.join(shares, on=[*ASKED, "strategy"], how="left", validate="m:1")
    scores = scores.with_columns(
        status=status,
        read_share=pl.col("read_share").fill_null(0) * pl.col("confidence").is_not_null(),
    ).select(COLUMNS)
    scores = _with_joined_groups(scores)
    for frame in hallucination:
        scores = scores.join(frame, on=ASKED, how="left", validate="m:1")
    return scores.sort(*in_order(order), "item_id", "wording")


def read_shares(answers: pl.LazyFrame) -> pl.DataFrame:
    """For each question and strategy, the share of its replies in which an answer was found."""
    read = pl.col("answer").is_not_null() & ~pl.col("low_mass").fill_null(False)
    return answers.group_by(*ASKED, strategy="role").agg(read_share=read.mean()).collect()


def _with_joined_groups(scores: pl.DataFrame) -> pl.DataFrame:
    """One image is one piece of evidence, even where two tables put it in different groups."""
    group, image = scores.select("group", "image_id").unique().get_columns()
    joined = join_groups(group.to_list(), image.to_list())
    return scores.with_columns(pl.col("group").replace(dict(zip(group, joined, strict=True))))


def score_hallucination(clusters: pl.DataFrame, names: list[str], alpha: float) -> pl.DataFrame:
    def of(role: str, column: str) -> pl.Expr:
        return pl.col(column).filter(pl.col("role") == role)

    grouped = clusters.group_by(ASKED).agg(
        greedy=of("greedy", "cluster").first(),
        clean=of("clean", "cluster"),
        perturbed=of("perturbed", "cluster"),
        clean_logprobs=of("clean", "mean_logprob"),
        perturbed_logprobs=of("perturbed", "mean_logprob"),
    )
    scores = [
        hallucination_scores(**draws, alpha=alpha)
        if "vase" in names
        else clean_scores(draws["greedy"], draws["clean"], draws["clean_logprobs"])
        for draws in grouped.drop(ASKED).iter_rows(named=True)
    ]
    return grouped.select(ASKED).hstack(pl.DataFrame(scores).select(names))


def score_traces(replies: pl.DataFrame, names: list[str]) -> list[pl.DataFrame]:
    """A frame for each of the named scores that is read off the greedy answer."""
    formulas = {
        "mean_nll": -pl.col("mean_logprob"),
        "max_nll": -pl.col("min_logprob"),
        "nll_spread": pl.col("logprob_sd"),
        "image_contrast": pl.col("blind_logprob") - pl.col("mean_logprob"),
    }
    return [
        replies.filter(role=HALLUCINATION_SCORES[name][0]).select(
            *ASKED, formulas[name].alias(name)
        )
        for name in names
        if name in formulas
    ]
