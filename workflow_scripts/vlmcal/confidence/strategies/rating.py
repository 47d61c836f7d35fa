"""Two independent, blind ratings of a label. The model sees no file name and no label."""

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Request

RATINGS, MAX_TOKENS = 2, 32


def asks(role: str, question: Question) -> list[Ask]:
    settings = question.settings
    temperature = settings["sampling"]["temperature"]
    task = Draws(MAX_TOKENS, RATINGS, temperature, seed=settings["seed"], stream=role)
    return [question.ask(role, Request(question.view, question.prompt(role), task))]
