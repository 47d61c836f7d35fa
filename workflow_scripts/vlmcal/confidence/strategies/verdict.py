"""One word out of several, from a rival that gives no probability."""

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Request


def asks(role: str, question: Question) -> list[Ask]:
    rivals = question.settings["rivals"]
    prompt = question.prompt(role, verdicts=", ".join(rivals["verdicts"]))
    return [question.ask(role, Request(question.view, prompt, Draws(rivals["max_tokens"])))]
