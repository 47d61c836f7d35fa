"""Yes against no at the first token: Equation 3 of the medical paper."""

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Readout, Request

YES_OR_NO = Readout((("yes", "Yes", "YES"), ("no", "No", "NO")))


def asks(strategy: str, question: Question) -> list[Ask]:
    if question.kind != "closed":
        return []
    return [question.ask(strategy, Request(question.view, question.prompt("logit"), YES_OR_NO))]
