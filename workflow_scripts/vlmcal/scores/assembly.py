"""Assemble `scores.parquet`."""

from collections import defaultdict
from typing import Any

import polars as pl

from vlmcal import registry
from vlmcal.data.ordering import in_order
from vlmcal.data.questions import ASKED, QUESTION_SCHEMA
from vlmcal.registry import Chosen
from vlmcal.scores.score import Draw, Traced
from vlmcal.stats.groups import join_groups
from vlmcal.strategies.evidence import CONTRAST, TRACED
from vlmcal.strategies.replies import CHOICE_READOUT_SCHEMA, READOUT_COLUMNS

CHOICE_SCHEMA = pl.Schema(
    {"options": QUESTION_SCHEMA["options"], "reference": pl.String(), **CHOICE_READOUT_SCHEMA}
)
COLUMNS = [
    *["model", "dataset", "item_id", "image_id", "question", "kind", "split", "family", "source"],
    *["strategy", "wording", "answer", "confidence", "correct", "status", *READOUT_COLUMNS],
    *["group", "label", "label_source", "read_share"],
    *["all_draws", "all_draws_confidence", "all_draws_correct"],
    *CHOICE_SCHEMA,
]


def assemble_scores(
    judged: pl.DataFrame,
    first_draws: pl.DataFrame,
    shares: pl.DataFrame,
    hallucination: pl.DataFrame | None,
    order: dict[str, list[str]],
    readouts: list[str],
) -> pl.DataFrame:
    """Rows follow the study's `order` of models, data sets and strategies, as all tables do."""
    details = first_draws.select(
        *ASKED, *READOUT_COLUMNS, *CHOICE_READOUT_SCHEMA, "forced", "low_mass", strategy="role"
    )
    status = (
        pl.when("low_mass")
        .then(pl.lit("low_mass"))
        .when(pl.col("answer").is_null(), pl.col("strategy").is_in(readouts))
        .then(pl.lit("error"))
        .when(pl.col("answer").is_null())
        .then(pl.lit("no_answer"))
        .when(pl.col("confidence").is_null())
        .then(pl.lit("no_confidence"))
        .when("forced")
        .then(pl.lit("forced"))
        .otherwise(pl.lit("ok"))
    )
    scores = _with(_with(judged, details, "strategy"), shares, "strategy")
    scores = scores.with_columns(
        status=status,
        read_share=pl.col("read_share").fill_null(0) * pl.col("confidence").is_not_null(),
    ).select(COLUMNS)
    scores = _with_joined_groups(scores)
    if hallucination is not None:
        scores = _with(scores, hallucination)
    return scores.sort(*in_order(order), "item_id", "wording")


def _with(scores: pl.DataFrame, columns: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return scores.join(columns, on=[*ASKED, *keys], how="left", validate="m:1", nulls_equal=True)


def read_shares(answers: pl.LazyFrame) -> pl.DataFrame:
    """For each question and strategy, the share of its replies in which an answer was found."""
    read = pl.col("answer").is_not_null() & ~pl.col("low_mass").fill_null(False)
    return answers.group_by(*ASKED, strategy="role").agg(read_share=read.mean()).collect()


def _with_joined_groups(scores: pl.DataFrame) -> pl.DataFrame:
    """One image is one piece of evidence, even where two tables put it in different groups."""
    group, image = scores.select("group", "image_id").unique().get_columns()
    joined = join_groups(group.to_list(), image.to_list())
    return scores.with_columns(pl.col("group").replace(dict(zip(group, joined, strict=True))))


def score_hallucination(
    clusters: pl.DataFrame | None, first_draws: pl.DataFrame, scores: Chosen
) -> pl.DataFrame | None:
    """A row for each question, with a column for each score. It is None without any score."""
    if not scores:
        return None
    evidence = _gather_evidence(clusters, first_draws)
    columns = {}
    for name, settings in scores.items():
        score = registry.score.make(name, settings)
        with registry.score.entry(name).named_in_errors():
            columns[name] = [
                score.checked_value(question, kind, parts, options or ())
                for (*_, question, kind, options), parts in evidence.items()
            ]
    schema = dict.fromkeys(ASKED, pl.String) | QUESTION_SCHEMA
    asked = pl.DataFrame(list(evidence), schema=schema, orient="row")
    return asked.hstack(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.Float64)))


def _gather_evidence(
    clusters: pl.DataFrame | None, first_draws: pl.DataFrame
) -> dict[tuple[Any, ...], dict[str, Any]]:
    """For each question that a model was asked, its draws and traced answers by role."""
    evidence: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(dict)
    if clusters is not None:
        grouped = clusters.group_by(*ASKED, "role", maintain_order=True).agg(*Draw._fields)
        for *asked, options, role, answers, numbers, logprobs in grouped.iter_rows():
            evidence[*asked, options and tuple(options)][role] = list(
                map(Draw, answers, numbers, logprobs)
            )
    traces = first_draws.filter(pl.col("role").is_in([TRACED, CONTRAST]))
    for *asked, options, role, text, answer, seen, blind in traces.select(
        *ASKED, "role", *Traced._fields
    ).iter_rows():
        traced = Traced(text, answer, tuple(seen), blind and tuple(blind))
        evidence[*asked, options and tuple(options)][role] = traced
    return evidence
