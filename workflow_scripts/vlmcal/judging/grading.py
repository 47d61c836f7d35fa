"""Settle each strategy's answer to each item, and grade it. One grader serves all strategies."""

import polars as pl

from vlmcal.data.questions import ASKED, QUESTION, wordings
from vlmcal.judging.judge import Judge, Pair
from vlmcal.judging.votes import Ballot, cluster_ballots
from vlmcal.study.slices import Slice, taken

ANSWERED = [*ASKED, "strategy"]


class Grading(Slice):
    clustering: str = taken(lambda plan: plan.study.judge.clustering)
    strategies: list[str] = taken(lambda plan: plan.study.strategies)
    paraphrased: list[str] = taken(lambda plan: plan.strategies(lambda own: own.is_readout))
    voting: list[str] = taken(lambda plan: plan.strategies(lambda own: own.votes))
    with_spare_draws: list[str] = taken(
        lambda plan: plan.strategies(lambda own: own.has_spare_draws)
    )
    draws: dict[str, int] = taken(lambda plan: plan.draws_used)


def judge_answers(
    answers: pl.DataFrame, items: pl.DataFrame, judge: Judge, settings: Grading
) -> pl.DataFrame:
    """A row for each model, item, wording and strategy.

    `all_draws_*` repeat the vote over every draw made, for the sample-size ablation.
    """
    answers = answers.rename({"role": "strategy"})
    answers = answers.filter(pl.col("strategy").is_in(settings.strategies))
    draws = answers.filter(pl.col("strategy").is_in(settings.voting))
    has_spare = pl.col("strategy").is_in(settings.with_spare_draws)
    wanted = pl.col("model").replace_strict(settings.draws, return_dtype=pl.Int64)
    used = ~has_spare | (pl.col("draw") < wanted)
    transitive = settings.clustering == "transitive"
    of_all = _vote(draws.filter(has_spare), judge, transitive).rename(
        {"answer": "all_draws_answer", "confidence": "all_draws_confidence", "draws": "all_draws"}
    )
    voted = _vote(draws.filter(used), judge, transitive)
    voted = voted.join(of_all, on=ANSWERED, how="left", nulls_equal=True)
    single = answers.filter(~pl.col("strategy").is_in(settings.voting))
    settled = pl.concat([voted, single.select(*ANSWERED, "answer", "confidence")], how="diagonal")

    rows = settled.join(wordings(items), on=["dataset", *QUESTION], nulls_equal=True).filter(
        (pl.col("wording") == "original") | pl.col("strategy").is_in(settings.paraphrased)
    )
    rows = rows.with_columns(
        label=pl.when(kind="closed").then(pl.col("references").list.first() == "yes"),
        reference=pl.when(kind="choice").then(pl.col("references").list.first()),
        correct=grade(rows, "answer", judge),
        all_draws_correct=pl.when(pl.col("all_draws").is_not_null()).then(
            grade(rows, "all_draws_answer", judge)
        ),
    )
    return rows.drop("references", "image", "draws")


def grade(rows: pl.DataFrame, column: str, judge: Judge) -> pl.Series:
    """An answer is right if it equals a reference or, for an open item, if the judge says so.

    Where the label is sealed or unsettled, the grade is null.
    """
    cases = rows.select("question", "kind", column, "references").rows()
    doubts = [
        [Pair(question, answer, reference) for reference in references]
        if references and kind == "open" and answer is not None and answer not in references
        else []
        for question, kind, answer, references in cases
    ]
    pairs = sorted({pair for group in doubts for pair in group})
    accepted = dict(zip(pairs, judge.accepts(pairs), strict=True))
    correct = (
        references
        and (
            answer in (references if kind == "open" else references[:1])
            or any(accepted[pair] for pair in group)
        )
        for (_, kind, answer, references), group in zip(cases, doubts, strict=True)
    )
    return pl.Series(list(correct), dtype=pl.Boolean)


def _vote(draws: pl.DataFrame, judge: Judge, transitive: bool) -> pl.DataFrame:
    grouped = draws.group_by(ANSWERED).agg("answer", "mean_logprob").sort(ANSWERED)
    columns = grouped.select("question", "kind", "answer", "mean_logprob")
    ballots = [Ballot(*row) for row in columns.iter_rows()]
    cluster_ballots(ballots, judge, transitive=transitive)
    results = pl.DataFrame(
        [(*ballot.result(), len(ballot.answers)) for ballot in ballots],
        schema={"answer": pl.String, "confidence": pl.Float64, "draws": pl.Int64},
        orient="row",
    )
    return grouped.select(ANSWERED).hstack(results)
