"""Take items to their scores in this process, with a function in the place of a model."""

import math
import re

import polars as pl

from specs import spec_of
from vlmcal.data.datasets import ITEM_SCHEMA
from vlmcal.data.questions import questions_of
from vlmcal.engine.outputs import OUTPUT_SCHEMA, output_rows
from vlmcal.engine.requests import Readout
from vlmcal.judging.embedding import cluster_draws
from vlmcal.judging.grading import Grading, judge_answers
from vlmcal.planning.plan import Plan
from vlmcal.planning.shards import asking_of
from vlmcal.scores.assembly import assemble_scores, read_shares, score_hallucination
from vlmcal.strategies.asking import list_asks
from vlmcal.strategies.replies import read_replies
from vlmcal.study.schema import Study

IMAGE = "0" * 64


class NoJudge:
    def accepts(self, pairs):
        assert not pairs
        return []

    equates = accepts


def choice(options, right="A", question="Which?"):
    return {"question": question, "kind": "choice", "options": options, "references": [right]}


def items_with(*items):
    shared = {"image_id": IMAGE, "image": "0.png", "group": IMAGE}
    rows = [shared | {"item_id": str(number)} | item for number, item in enumerate(items)]
    frame = pl.DataFrame(rows, schema=ITEM_SCHEMA)
    return frame.with_columns(dataset=pl.lit("d"), label_source=pl.lit("data set"))


def study_with(*strategies, **keys):
    usual = {"models": {"m": {"id": "a/b"}}, "datasets": {"d": {"path": "d.csv"}}}
    return Study(name="s", strategies=list(strategies), **usual | {"hallucination": []} | keys)


def asks_of(study, items, letter_prefix=""):
    roles = [*study.strategies, *["clean"] * bool(study.hallucination)]
    asking = asking_of(study, "m", spec_of(letter_prefix=letter_prefix), roles)
    return list_asks(questions_of(items, 1), asking)


def listed_in(prompt):
    """Each letter's option, as a prompt shows them."""
    return dict(re.findall(r"^([A-Z])\. (.*)$", prompt, re.MULTILINE))


def weighing(weight):
    """A model whose probability for an option is `weight(letter, text)`."""

    def record(request):
        shown = listed_in(request.prompt)
        chances = [weight(letter, shown[letter]) for (letter,) in request.task.options]
        return {"option_logprobs": list(map(math.log, chances))}

    return record


def writing(text):
    """A model whose reply is `text(request, draw)`."""

    def record(request):
        assert not isinstance(request.task, Readout)
        texts = [text(request, draw) for draw in range(request.task.n)]
        return {"draws": [{"text": t, "logprobs": [-1.0], "end_logprob": 0.0} for t in texts]}

    return record


def scores_of(study, items, model, letter_prefix=""):
    """`model` gives a request's record. Any call of a judge or an embedder fails."""
    asks, rows = asks_of(study, items, letter_prefix), []
    for ask in asks:
        record = {"prompt_tokens": 9, "seconds": 1.0} | model(ask.request)
        rows += output_rows(ask.labels(), ask.request, record)
        if "draws" in record and (following := ask.follow_up(record["draws"][0]["text"])):
            asks.append(following)
    answers = read_replies(pl.DataFrame(rows, schema=OUTPUT_SCHEMA))
    answers = answers.with_columns(model=pl.lit("m"), dataset=pl.lit("d"))
    grading = Grading.of(Plan.model_construct(study=study))
    first, names = answers.filter(draw=0), {name: {} for name in study.hallucination}
    return assemble_scores(
        judge_answers(answers, items, NoJudge(), grading),
        first,
        read_shares(answers.lazy()),
        score_hallucination(cluster_draws(answers, None, 0.85), first, names),
        {"strategy": study.strategies},
        grading.paraphrased,
    )
