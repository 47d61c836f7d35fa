"""Parse, vote on and grade imported outputs, as vlmcal's own are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from vlmcal import registry
from vlmcal.imports.outputs import LOGITS, REPLIES, Output
from vlmcal.imports.runs import Runs, is_sampled
from vlmcal.judging.grading import grade
from vlmcal.judging.judge import ExactJudge, Judge, Pair
from vlmcal.judging.votes import Ballot, cluster_ballots
from vlmcal.scores.assembly import CHOICE_SCHEMA, COLUMNS
from vlmcal.strategies.replies import ANSWER_SCHEMA
from vlmcal.strategies.strategy import Reply, answer_in
from vlmcal.strategies.verbalized import Vanilla, Verbalized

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


class Doubter(ExactJudge):
    """Notes whether a judge would be asked anything."""

    was_asked = False

    def accepts(self, pairs: list[Pair]) -> list[bool]:
        self.was_asked |= bool(pairs)
        return super().accepts(pairs)

    equates = accepts


def score_runs(runs: Runs, items: pl.DataFrame, judge: Judge, *, transitive: bool) -> Scored:
    """Score the outputs of these `items`, which have their `dataset` and `label_source`."""
    known = {item["item_id"]: item for item in items.iter_rows(named=True)}
    letters = [own[0] for own in items.filter(kind="choice")["references"].drop_nulls()]
    last = ascii_uppercase.index(max("D", *letters, "D"))
    bare = tuple(ascii_uppercase[: last + 1])  # for choices whose options are not known
    rows, draws, voting = [], [], []
    for (model, strategy), own in runs.items():
        counts, sampled = {len(outputs) for outputs in own.values()}, is_sampled(own)
        for item_id in filter(known.__contains__, own):
            outputs, item = own[item_id], known[item_id]
            key = {"model": model, "item_id": item_id}
            read = list(_read(outputs, item, strategy, tuple(item["options"] or bare), sampled))
            draws += [key | {"role": strategy, "draw": n} | one for n, one in enumerate(read)]
            row = key | {"strategy": strategy, "shape": outputs[0].shape} | read[0]
            row |= {name: value for output in outputs for name, value in output.scores.items()}
            row["read_share"] = 1.0
            if len(read) > 1:
                answers = [one["answer"] for one in read]
                row["read_share"] = 1 - answers.count(None) / len(answers)
                row["all_draws"] = len(answers) if len(counts) == 1 else None
                ballot = Ballot(item["question"] or "", item["kind"], answers, [0.0] * len(answers))
                voting.append((row, ballot))
            rows.append(row)
    cluster_ballots([ballot for _, ballot in voting], judge, transitive=transitive)
    for row, ballot in voting:
        row["answer"], row["confidence"] = ballot.result()
    names = dict.fromkeys(
        name for own in runs.values() for rows_ in own.values() for o in rows_ for name in o.scores
    )
    settled = pl.DataFrame(rows, schema=_SETTLED | dict.fromkeys(names, pl.Float64()))
    scores = _graded(settled.join(items, on="item_id", maintain_order="left"), judge)
    return Scored(scores.select(*COLUMNS, *names), _answers(draws, items))


def _read(
    outputs: list[Output], item: Row, strategy: str, options: tuple[str, ...], sampled: bool
) -> Iterator[Row]:
    """The answer and the confidence of each output by itself."""
    kind, options = item["kind"], options if item["kind"] == "choice" else ()
    for output in outputs:
        if output.shape == LOGITS:
            probabilities = softmax(np.array(output.logits)).tolist()
            confidence = max(probabilities)
            yield {
                "answer": ascii_uppercase[probabilities.index(confidence)],
                "confidence": confidence,
                "option_probabilities": probabilities,
            }
        elif output.shape != REPLIES:
            yield {key: getattr(output, key) for key in ("answer", "confidence", "correct")}
        elif sampled:
            answer = answer_in(output.reply, kind, options, reasoned=_is_reasoned(strategy))
            yield {"text": output.reply, "answer": answer, "confidence": None}
        else:
            reply = Reply(item["question"] or "", kind, text=output.reply, options=options)
            reading = _reader_of(strategy).read([reply])
            stated = reading.confidence if output.confidence is None else output.confidence
            answer = reading.answer
            if not _is_verbalized(strategy):
                answer = answer_in(output.reply, kind, options, reasoned=_is_reasoned(strategy))
            yield {"text": output.reply, "answer": answer, "confidence": stated}


@cache
def _built_in(strategy: str) -> type | None:
    return next((own for own in registry.strategy.built_ins() if own.name == strategy), None)


def _is_reasoned(strategy: str) -> bool:
    return getattr(_built_in(strategy), "is_reasoned", False)


def _is_verbalized(strategy: str) -> bool:
    return issubclass(_built_in(strategy) or object, Verbalized)


@cache
def _reader_of(strategy: str) -> Verbalized:
    """A strategy that is named after one of the verbalized prompts is read as that one is."""
    own = _built_in(strategy)
    return own() if own and issubclass(own, Verbalized) else Vanilla()


def _graded(rows: pl.DataFrame, judge: Judge) -> pl.DataFrame:
    """A verdict that was imported is withheld wherever the label is."""
    first, has_draws = pl.col("references").list.first(), pl.col("all_draws").is_not_null()
    is_given = ~pl.col("shape").is_in([LOGITS, REPLIES])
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
