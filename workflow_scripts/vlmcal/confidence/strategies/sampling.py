"""Many draws, whose agreement is the confidence."""

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Request


def asks(strategy: str, question: Question) -> list[Ask]:
    sampling = question.settings["sampling"]
    if strategy == "sampling_cot":
        task = question.draws(sampling["n"], sampling["cot_max_tokens"], strategy)
    else:
        n = max(sampling["n"], sampling["ablation_n"] or 0)
        task = question.draws(n, sampling["max_tokens"], strategy)
    return [question.ask(strategy, Request(question.view, question.prompt(strategy), task))]
