"""Parse, vote on and grade imported outputs, as vlmcal's own are."""

import math
from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase
from typing import Any

import polars as pl

from vlmcal import registry
from vlmcal.imports.outputs import LOGITS, VERDICTS, Output
from vlmcal.imports.runs import Runs, draws_of_each, is_sampled
from vlmcal.judging.grading import grade
from vlmcal.judging.judge import ExactJudge, Judge, Pair
from vlmcal.judging.votes import Ballot, cluster_ballots
from vlmcal.scores.assembly import CHOICE_SCHEMA, COLUMNS
from vlmcal.strategies.replies import ANSWER_SCHEMA
from vlmcal.strategies.strategy import Reply, answer_in
from vlmcal.strategies.verbalized import ReasonedVanilla, Vanilla, Verbalized

Row = dict[str, Any]
_SETTLED = pl.Schema(
    dict.fromkeys(["model", "strategy", "item_id", "shape", "answer"], pl.String())
    | dict.fromkeys(["confidence", "read_share"], pl.Float64())
    | {"correct": pl.Boolean(), "all_draws": pl.Int64()}
    | {"option_probabilities": CHOICE_SCHEMA["option_probabilities"]}
)
_DRAWN = pl.Schema(
    {name: ANSWER_SCHEMA[name] for name in ("role", "draw", "text", "answer", "confidence")}
    | dict.fromkeys(["model", "item_id"], pl.String())
)


@dataclass(frozen=True)
class Scored:
    scores: pl.DataFrame  # with the columns of scores.parquet
    answers: pl.DataFrame  # a row for each reply, as the stage `parse` writes them


class NotingJudge(ExactJudge):
    """Notes whether a judge would be asked anything."""

    was_asked = False

    def accepts(self, pairs: list[Pair]) -> list[bool]:
        self.was_asked |= bool(pairs)
        return super().accepts(pairs)

    equates = accepts


def score_runs(runs: Runs, items: pl.DataFrame, judge: Judge, *, transitive: bool) -> Scored:
    """`items` have their `dataset` and `label_source`."""
    known = {item["item_id"]: item for item in _with_offered(items).iter_rows(named=True)}
    rows, draws, voting, names = [], [], [], dict[str, Any]()
    for (model, strategy), own in runs.items():
        sampled, each = is_sampled(own), draws_of_each(own)
        for item_id, outputs in own.items():
            item, key = known[item_id], {"model": model, "item_id": item_id}
            read = [_read(output, item, _reader_of(strategy), sampled) for output in outputs]
            draws += [key | {"role": strategy, "draw": n} | one for n, one in enumerate(read)]
            scores = {name: value for output in outputs for name, value in output.scores.items()}
            names |= scores
            answers = [one["answer"] for one in read]
            rows.append(key | read[0] | scores | {"strategy": strategy, "shape": outputs[0].shape})
            rows[-1] |= {"all_draws": each, "read_share": 1.0}
            if len(answers) > 1:
                rows[-1]["read_share"] = 1 - answers.count(None) / len(answers)
                # Without log-probabilities, the alphabet breaks a tie.
                ballot = Ballot(item["question"] or "", item["kind"], answers, [0.0] * len(answers))
                voting.append((rows[-1], ballot))
    cluster_ballots([ballot for _, ballot in voting], judge, transitive=transitive)
    for row, ballot in voting:
        row["answer"], row["confidence"] = ballot.result()
    settled = pl.DataFrame(rows, schema=_SETTLED | dict.fromkeys(names, pl.Float64()))
    graded = _graded(settled.join(items, on="item_id", maintain_order="left"), judge)
    return Scored(graded.select(*COLUMNS, *names), _answers(draws, items))


def _with_offered(items: pl.DataFrame) -> pl.DataFrame:
    """A choice whose options are not known offers the letters up to D, or to the last right one."""
    right = items.filter(kind="choice")["references"].list.first().drop_nulls()
    letters = list(ascii_uppercase[: ascii_uppercase.index(max(["D", *right])) + 1])
    return items.with_columns(
        offered=pl.when(kind="choice").then(pl.col("options").fill_null(letters))
    )


def _read(output: Output, item: Row, reader: Verbalized, sampled: bool) -> Row:
    """The answer and the confidence of one output by itself."""
    kind, options = item["kind"], tuple(item["offered"] or ())
    if output.shape == LOGITS:
        weights = [math.exp(logit - max(output.logits)) for logit in output.logits]
        total = sum(weights)
        return {
            "answer": ascii_uppercase[weights.index(1)],
            "confidence": 1 / total,
            "option_probabilities": [weight / total for weight in weights],
        }
    if output.shape == VERDICTS:
        is_read = output.answer and kind in ("closed", "choice")
        answer = answer_in(output.answer, kind, options) if is_read else output.answer
        return {"answer": answer, "confidence": output.confidence, "correct": output.correct}
    if sampled:
        answer = answer_in(output.reply, kind, options, reasoned=reader.is_reasoned)
        return {"text": output.reply, "answer": answer}
    reading = reader.read([Reply(item["question"] or "", kind, text=output.reply, options=options)])
    confidence = reading.confidence if output.confidence is None else output.confidence
    return {"text": output.reply, "answer": reading.answer, "confidence": confidence}


@cache
def _reader_of(strategy: str) -> Verbalized:
    """A strategy that has the name of a built-in is read as that one is."""
    own = {own.name: own for own in registry.strategy.built_ins()}.get(strategy)
    if own and issubclass(own, Verbalized):
        return own()
    return ReasonedVanilla() if getattr(own, "is_reasoned", False) else Vanilla()


def _graded(rows: pl.DataFrame, judge: Judge) -> pl.DataFrame:
    """A verdict that was imported is withheld wherever the label is."""
    first, has_draws = pl.col("references").list.first(), pl.col("all_draws").is_not_null()
    is_given = pl.col("shape") == VERDICTS
    asked = rows.with_columns(
        pl.col("question").fill_null(""), references=pl.when(~is_given).then("references")
    )
    given = pl.when(pl.col("label_source") != "sealed").then("correct")
    rows = rows.with_columns(
        correct=pl.when(is_given).then(given).otherwise(grade(asked, "answer", judge))
    )
    status = (
        pl.when(pl.col("answer").is_null(), ~is_given)
        .then(pl.lit("no_answer"))
        .when(pl.col("confidence").is_null())
        .then(pl.lit("no_confidence"))
        .otherwise(pl.lit("ok"))
    )
    rows = rows.with_columns(
        wording=pl.lit("original"),
        status=status,
        label=pl.when(kind="closed").then(first == "yes"),
        reference=pl.when(kind="choice").then(first),
        read_share=pl.col("read_share") * pl.col("confidence").is_not_null(),
        all_draws_confidence=pl.when(has_draws).then("confidence"),
        all_draws_correct=pl.when(has_draws).then("correct"),
    )
    lacking = (name for name in COLUMNS if name not in rows.columns)
    return rows.with_columns(pl.lit(None, ANSWER_SCHEMA[name]).alias(name) for name in lacking)


def _answers(draws: list[Row], items: pl.DataFrame) -> pl.DataFrame:
    """These rows are told apart by their question and image, for which the item's id stands."""
    asked = items.select("item_id", "dataset", "question", "kind", image_id="item_id")
    answers = pl.DataFrame(draws, schema=_DRAWN).join(asked, on="item_id", maintain_order="left")
    states_none = pl.col("confidence").is_null().all().over("model", "role")
    answers = answers.with_columns(
        **dict.fromkeys(["forced", "capped", "low_mass"], False),
        view=pl.lit(0, pl.Int64),
        # A verdict needs no answer, and a reply that is not asked for a confidence needs none.
        answer=pl.when(pl.col("text").is_null()).then(pl.lit("given")).otherwise("answer"),
        mean_logprob=pl.when(states_none).then(0.0),
    )
    lacking = {name: dtype for name, dtype in ANSWER_SCHEMA.items() if name not in answers.columns}
    answers = answers.with_columns(pl.lit(None, own).alias(name) for name, own in lacking.items())
    return answers.select(*ANSWER_SCHEMA, "model", "dataset")
