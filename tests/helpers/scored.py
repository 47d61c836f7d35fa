"""One item's row of `scores.parquet`, from raw outputs that are written by hand."""

import polars as pl

from vlmcal import registry
from vlmcal.data.datasets import ITEM_SCHEMA
from vlmcal.engine.outputs import OUTPUT_SCHEMA
from vlmcal.judging.grading import Grading, judge_answers
from vlmcal.judging.judge import ExactJudge
from vlmcal.scores.assembly import assemble_scores, read_shares
from vlmcal.strategies.replies import read_replies

ASKED = {"image_id": "i", "question": "Q?", "view": 0, "draw": 0, "step": "first"}
USUAL = {"prompt_tokens": 9, "seconds": 1.0, "logprobs": [-1.0], "end_logprob": -0.1}


class Equates:
    """A judge for which the given pairs mean the same."""

    def __init__(self, *pairs):
        self.pairs, self.seen = [set(pair) for pair in pairs], []

    def accepts(self, pairs):
        self.seen += pairs
        return [{pair.answer, pair.other} in self.pairs for pair in pairs]

    equates = accepts


def score(role, outputs, reference, judge=None, draws=20, clustering="representative"):
    kind = "closed" if reference == "yes" else "open"
    rows = [ASKED | USUAL | {"role": role, "kind": kind} | output for output in outputs]
    names = {"model": pl.lit("m"), "dataset": pl.lit("d")}
    answers = read_replies(pl.DataFrame(rows, schema=OUTPUT_SCHEMA)).with_columns(**names)
    item = ASKED | {"item_id": "1", "kind": kind, "references": reference.split("|")}
    items = pl.DataFrame([item], schema=ITEM_SCHEMA).with_columns(
        dataset=pl.lit("d"), label_source=pl.lit("data set")
    )
    declared = registry.strategy[role]
    settings = Grading(
        strategies=[role],
        draws={"m": draws},
        paraphrased=[],
        clustering=clustering,
        voting=[role] * declared.votes,
        with_spare_draws=[role] * declared.has_spare_draws,
    )
    judged = judge_answers(answers, items, judge or ExactJudge(), settings)
    shares, readouts = read_shares(answers.lazy()), [role] * declared.is_readout
    return assemble_scores(judged, answers.filter(draw=0), shares, None, {}, readouts).row(
        0, named=True
    )


def drawn(*texts):
    return [{"text": text, "draw": number} for number, text in enumerate(texts)]


def outcome(row):
    return row["answer"], row["confidence"], row["correct"], row["status"]


def swap(*passes):
    steps = zip(("yes_first", "no_first"), passes, strict=True)
    return score("swap", [{"step": step, "option_logprobs": logs} for step, logs in steps], "yes")
