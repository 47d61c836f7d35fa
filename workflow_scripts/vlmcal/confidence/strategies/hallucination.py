"""The draws behind the hallucination scores. All use the prompt of `sampling`."""

from dataclasses import replace

from vlmcal.confidence.question import Question
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Request


def asks(role: str, question: Question) -> list[Ask]:
    """`clean` gives the greedy answer and the clean draws; `perturbed`, one draw a view."""
    settings, prompt = question.settings, question.prompt("sampling")
    max_tokens = settings["sampling"]["max_tokens"]
    if role == "clean":
        draws = question.draws(settings["clean_draws"], max_tokens, role)
        return [
            question.ask("greedy", Request(question.view, prompt, Draws(max_tokens))),
            question.ask(role, Request(question.view, prompt, draws)),
        ]
    numbers = range(1, settings["perturbation"]["views"] + 1)
    preset = settings["perturbation"]["preset"]
    views = [replace(question.view, number=number, preset=preset) for number in numbers]
    draw = question.draws(1, max_tokens, role)
    return [question.ask(role, Request(view, prompt, draw)) for view in views]
