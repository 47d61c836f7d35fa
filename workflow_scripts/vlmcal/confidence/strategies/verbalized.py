"""The six prompts that ask the model to state its own confidence."""

from vlmcal.confidence.question import Question
from vlmcal.confidence.terms import TERMS
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Request


def asks(strategy: str, question: Question) -> list[Ask]:
    verbalized, prompts = question.settings["verbalized"], question.settings["prompts"]
    prompt = question.prompt(strategy, terms=", ".join(TERMS))
    second_prompt = None
    if strategy == "two_stage":
        second_prompt = tuple(map(question.fill, prompts["two_stage_second"].split("{reply}")))
    label = prompts[
        "probability_label" if strategy in ("top_k", "two_stage") else "confidence_label"
    ]
    return [
        question.ask(
            strategy,
            Request(question.view, prompt, Draws(verbalized["max_tokens"])),
            second_prompt=second_prompt,
            forced_label=label if verbalized["force_confidence"] else None,
        )
    ]
