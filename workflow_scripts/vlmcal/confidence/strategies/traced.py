"""The greedy answer behind the hallucination scores that need no sampling."""

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Request, Trace


def asks(role: str, question: Question) -> list[Ask]:
    task = Trace(question.settings["sampling"]["max_tokens"], blind=role == "contrast")
    return [question.ask(role, Request(question.view, question.prompt("sampling"), task))]
