"""A two-option question asked in both orders, which cancels the model's taste for a letter."""

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Readout, Request


def asks(strategy: str, question: Question) -> list[Ask]:
    """Each readout lists the letter of yes first, whatever the prompt's order."""
    if question.kind != "closed":
        return []
    passes = {
        "yes_first": ("A. yes\nB. no", Readout((("A",), ("B",)))),
        "no_first": ("A. no\nB. yes", Readout((("B",), ("A",)))),
    }
    prefix = question.settings["letter_prefix"]
    return [
        question.ask(
            strategy,
            Request(question.view, question.prompt("swap", options=options), readout, prefix),
            step=step,
        )
        for step, (options, readout) in passes.items()
    ]
