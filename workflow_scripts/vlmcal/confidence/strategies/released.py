"""A decision model's own readout, which is given the question as it is."""

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Released, Request


def asks(strategy: str, question: Question) -> list[Ask]:
    if question.kind != "closed":
        return []
    task = Released(question.prompt("released_state"), question.prompt("released_name"))
    return [question.ask(strategy, Request(question.view, question.text, task))]
