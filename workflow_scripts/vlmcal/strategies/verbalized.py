"""The six prompts that ask the model to state its own confidence."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Request
from vlmcal.errors import suggest
from vlmcal.strategies.parsers.stated import TERMS, Stated, read_guesses, read_stated
from vlmcal.strategies.question import Question
from vlmcal.strategies.sampling import Sampling
from vlmcal.strategies.strategy import QUESTION_LINE, Reading, Reply, Strategy, answer_in

_SCORED = 'followed by the answer, and "Confidence:" followed by a percentage from 0% to 100%.'


class Verbalized(Strategy):
    rule, states_confidence, is_main = "verbalize", True, False
    label = "confidence_label"  # the prompt that is appended to a reply which states nothing
    is_reasoned, takes_choices = False, True

    def parse(self, text: str, options: tuple[str, ...] = ()) -> Stated:
        return read_stated(text, reasoned=self.is_reasoned, options=options)

    def second_prompt(self, question: Question) -> tuple[str, ...] | None:
        """The parts of a second prompt, between which the first reply is put."""
        return None

    def ask(self, question: Question) -> list[Ask]:
        settings, prompt = (
            question.asking.verbalized,
            question.prompt(self.name, terms=", ".join(TERMS)),
        )
        label = question.asking.prompts[self.label] if settings.force_confidence else None
        request = Request(question.view, prompt, Draws(settings.max_tokens))
        return [
            question.ask(request, second_prompt=self.second_prompt(question), forced_label=label)
        ]

    def read(self, replies: list[Reply]) -> Reading:
        steps = {reply.step: reply for reply in replies}
        first, text = steps["first"], steps.get("second", steps["first"]).text
        stated = self.parse(text, first.options)
        is_forced = stated[1] is None and "forced" in steps
        if is_forced:  # what follows the forced line is not part of the reply
            filled_in = steps["forced"].text.strip().partition("\n")[0]
            text = f"{steps['forced'].prefix} {filled_in}"
            stated = self.after_forcing(stated, self.parse(text, first.options))
        whole = f"{first.text}\n{text}" if "second" in steps else text
        return Reading(self.answer(first, stated), stated[1], {"text": whole, "forced": is_forced})

    def after_forcing(self, before: Stated, after: Stated) -> Stated:
        return after

    def answer(self, first: Reply, stated: Stated) -> str | None:
        return answer_in(first.text, first.kind, first.options, reasoned=self.is_reasoned)


@registry.strategy("vanilla")
class Vanilla(Verbalized):
    position, is_main = 60, True
    prompts: ClassVar = {"confidence_label": "Confidence:"}
    prompt = (
        "Answer the question about the image with {form}, then say how confident you are that "
        'your answer is right. Write two lines: "Answer:" ' + _SCORED + QUESTION_LINE
    )


@registry.strategy("vanilla_cot")
class ReasonedVanilla(Verbalized):
    position, borrows, is_reasoned = 70, ("confidence_label",), True
    prompt = (
        "Think through the question about the image step by step, answer it with {form}, then "
        'say how confident you are that your answer is right. Write "Reasoning:" followed by '
        'your steps, then two lines: "Answer:" ' + _SCORED + QUESTION_LINE
    )


@registry.strategy("punish")
class Punish(Verbalized):
    position, borrows = 80, ("confidence_label",)
    prompt = (
        "Answer the question about the image with {form}, then say how confident you are that "
        "your answer is right. A wrong answer costs you a penalty, which grows with the "
        'confidence that you gave it. Write two lines: "Answer:" ' + _SCORED + QUESTION_LINE
    )


@registry.strategy("top_k")
class TopGuesses(Verbalized):
    position, label = 90, "probability_label"
    prompts: ClassVar = {"probability_label": "Probability:"}
    prompt = (
        "Give your three best guesses at the question about the image. Each guess is {form}. "
        'Start its line with "Guess 1:", "Guess 2:" or "Guess 3:", and end it with '
        '"Probability:" followed by the chance, from 0% to 100%, that it is right.' + QUESTION_LINE
    )

    def parse(self, text: str, options: tuple[str, ...] = ()) -> Stated:
        return read_guesses(text, options)

    def after_forcing(self, before: Stated, after: Stated) -> Stated:
        """A probability that was appended to a later guess says nothing of the first."""
        return after if after[0] == before[0] else before

    def answer(self, first: Reply, stated: Stated) -> str | None:
        if first.options:
            return stated[0]
        return answer_in(f"Answer: {stated[0] or ''}", first.kind)


@registry.strategy("two_stage")
class TwoStage(Verbalized):
    position, borrows, label = 100, ("probability_label",), "probability_label"
    prompt = Sampling.prompt
    prompts: ClassVar = {
        "two_stage_second": (
            "Below are a question about the image and a proposed answer. Judge how likely it is "
            'that the proposed answer is right. Write one line: "Probability:" followed by a '
            "percentage from 0% to 100%." + QUESTION_LINE + "\nProposed answer: {reply}"
        )
    }

    def parse(self, text: str, options: tuple[str, ...] = ()) -> Stated:
        return read_stated(text, label="probability", options=options)

    def second_prompt(self, question: Question) -> tuple[str, ...]:
        return tuple(
            map(question.fill, question.asking.prompts["two_stage_second"].split("{reply}"))
        )


@registry.strategy("linguistic")
class Linguistic(Verbalized):
    position, borrows = 110, ("confidence_label",)
    prompt = (
        "Answer the question about the image with {form}, then say how likely it is that your "
        'answer is right. Write two lines: "Answer:" followed by the answer, and "Confidence:" '
        "followed by one of these terms: {terms}." + QUESTION_LINE
    )

    def parse(self, text: str, options: tuple[str, ...] = ()) -> Stated:
        return read_stated(text, in_terms=True, options=options)


def parse_verbalized(text: str, strategy: str) -> tuple[str | None, float | None]:
    """The answer and the confidence that a reply states; None for either that it does not.

    For `two_stage`, pass either reply alone, or both with a line break between them.
    """
    known = {own.name: own for own in Verbalized.__subclasses__()}
    if strategy not in known:
        raise ValueError(f"unknown strategy {strategy!r}. {suggest(str(strategy), known)}")
    return known[strategy]().parse(text)
