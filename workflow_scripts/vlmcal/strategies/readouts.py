"""The strategies that read each answer's probability off a model's next token."""

from collections.abc import Callable
from dataclasses import replace
from string import ascii_uppercase
from typing import ClassVar

import numpy as np
import scipy
from numpy.typing import ArrayLike

from vlmcal import registry
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Readout, Released, Request, View
from vlmcal.stats.arrays import Floats
from vlmcal.strategies.question import Question, option_lines
from vlmcal.strategies.strategy import QUESTION_LINE, Reading, Reply, Strategy

# Below this probability on its options, a pass compares two tokens that the model would write
# less than once in a hundred replies. One that answers as asked puts over 0.9 on them.
LEAST_OPTION_MASS = 0.01
YES_FIRST, NO_FIRST = "yes_first", "no_first"
ROTATION = "rotation_"  # with its number, the step of a pass on a choice
# Here the instruction comes last. With it first, SmolVLM mostly picks B in both orders.
_LETTER_WANTED = "\nGive the letter of your choice."


class ReadoutStrategy(Strategy):
    """Each pass gives the log-probabilities of yes and no, or of a choice's options, in order."""

    rule, is_readout, is_main = "readout", True, False

    def ask(self, question: Question) -> list[Ask]:
        if question.kind == "choice":
            passes = {f"{ROTATION}{r}": own for r, own in enumerate(self.rotations(question))}
        else:
            passes = self.passes(question) if question.kind == "closed" else {}
        return [question.ask(request, step=step) for step, request in passes.items()]

    def passes(self, question: Question) -> dict[str, Request]:
        raise NotImplementedError

    def rotations(self, question: Question) -> list[Request]:
        """The passes on a choice, for a readout that takes choices."""
        raise NotImplementedError

    def read(self, replies: list[Reply]) -> Reading:
        logprobs = np.array([reply.option_logprobs for reply in replies])
        if not np.isfinite(logprobs).all():  # an error record: the model overflowed
            return Reading()
        mass = {"option_mass": float(np.exp(logprobs).sum(axis=1).mean())}
        if not np.exp(logprobs).any(axis=1).all():  # a server listed no option at all
            return Reading(columns=mass | {"low_mass": True})
        read = _read_choice if replies[0].kind == "choice" else _read_yes_no
        reading = read([reply.step for reply in replies], logprobs)
        columns = {**reading.columns, **mass, "low_mass": is_low_mass(logprobs)}
        return replace(reading, columns=columns)


def _read_yes_no(steps: list[str], logprobs: Floats) -> Reading:
    """The mean P(yes) of the passes, in log space so that a saturated one keeps its logit."""
    logits = logprobs[:, 0] - logprobs[:, 1]
    yes, no = (scipy.special.logsumexp(scipy.special.log_expit(own)) for own in (logits, -logits))
    logit = float(yes - no)
    columns = {"p_yes": float(scipy.special.expit(logit)), "logit_yes": logit}
    if len(steps) > 1:
        for step, own in zip(steps, logits.tolist(), strict=True):
            columns |= {f"p_yes_{step}": float(scipy.special.expit(own)), f"logit_yes_{step}": own}
    return Reading("yes" if logit >= 0 else "no", float(scipy.special.expit(abs(logit))), columns)


def _read_choice(steps: list[str], logprobs: Floats) -> Reading:
    """Each option's mean probability over the passes. Of equals, the earliest wins."""
    probabilities = scipy.special.softmax(logprobs, axis=1).mean(axis=0)
    columns = {"option_probabilities": probabilities.tolist()}
    if len(steps) > 1:
        winners = dict(zip(steps, logprobs.argmax(axis=1), strict=True))
        columns["rotation_answers"] = [
            ascii_uppercase[winners[f"{ROTATION}{r}"]] for r in range(len(steps))
        ]
    return Reading(ascii_uppercase[probabilities.argmax()], float(probabilities.max()), columns)


@registry.strategy("released")
class ReleasedReadout(ReadoutStrategy):
    """A decision model's own readout, which is given the question as it is."""

    position, needs_release = 10, True
    prompts: ClassVar = {"released_state": "One photo.", "released_name": "answer"}

    def passes(self, question: Question) -> dict[str, Request]:
        task = Released(question.prompt("released_state"), question.prompt("released_name"))
        return {"first": Request(question.view, question.text, task)}


@registry.strategy("swap")
class Swap(ReadoutStrategy):
    """A question asked with each option under each letter, which cancels a taste for a letter."""

    position, feeds_heads, state_step = 20, True, YES_FIRST
    takes_choices = rotates_options = True
    prompt = "Question: {question}\nChoices:\n{options}" + _LETTER_WANTED

    def passes(self, question: Question) -> dict[str, Request]:
        return swap_passes(
            question.view,
            lambda options: question.prompt(self.name, options=options),
            question.asking.letter_prefix,
        )

    def rotations(self, question: Question) -> list[Request]:
        return [_rotated(question, self.name, r) for r in range(len(question.options))]


@registry.strategy("logit")
class Logit(ReadoutStrategy):
    """Yes against no at the first token, as in Equation 3 of the medical paper, or the letters."""

    position, state_step, takes_choices = 30, "first", True
    # Filled in, this is swap's first pass, so a study that has both computes it once.
    prompts: ClassVar = {"logit_choice": "Question: {question}" + _LETTER_WANTED}
    prompt = "Answer the question about the image with yes or no." + QUESTION_LINE

    def passes(self, question: Question) -> dict[str, Request]:
        task = Readout((("yes", "Yes", "YES"), ("no", "No", "NO")))
        return {"first": Request(question.view, question.prompt(self.name), task)}

    def rotations(self, question: Question) -> list[Request]:
        """A study that rewords `logit` but not `logit_choice` means its wording for every item."""
        keys = [key for key in ("logit_choice", self.name) if key in self.prompts]
        reworded = [key for key in keys if question.asking.prompts[key] != self.prompts[key]]
        return [_rotated(question, (reworded or keys)[0], 0)]


def _rotated(question: Question, prompt: str, rotation: int) -> Request:
    """Position i shows option i + rotation. The letters are read in the item's own order."""
    options, count = question.options, len(question.options)
    lines = option_lines(options[rotation:] + options[:rotation])
    task = Readout(tuple((ascii_uppercase[(own - rotation) % count],) for own in range(count)))
    text = question.prompt(prompt, options=lines)
    return Request(question.view, text, task, question.asking.letter_prefix)


def swap_passes(view: View, prompt: Callable[[str], str], prefix: str) -> dict[str, Request]:
    """Both orders. `prompt` words the question around the lines of its options."""
    return {
        YES_FIRST: Request(view, prompt("A. yes\nB. no"), Readout((("A",), ("B",))), prefix),
        NO_FIRST: Request(view, prompt("A. no\nB. yes"), Readout((("B",), ("A",))), prefix),
    }


def is_low_mass(option_logprobs: ArrayLike) -> bool:
    """Whether any of a readout's passes put almost none of its probability on the options."""
    return bool((np.exp(option_logprobs).sum(axis=-1) < LEAST_OPTION_MASS).any())
