"""The strategies that read P(yes) off a model's next token, and so need it to write nothing."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logsumexp

from vlmcal import registry
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Readout, Released, Request, View
from vlmcal.strategies.question import Question
from vlmcal.strategies.strategy import QUESTION_LINE, Reading, Reply, Strategy

# Below this probability on its options, a pass compares two tokens that the model would write
# less than once in a hundred replies. One that answers as asked puts over 0.9 on them.
LEAST_OPTION_MASS = 0.01
YES_FIRST, NO_FIRST = "yes_first", "no_first"


class ReadoutStrategy(Strategy):
    """Each of its passes gives the log-probabilities of yes and of no, in that order."""

    rule, is_readout, is_main = "readout", True, False

    def ask(self, question: Question) -> list[Ask]:
        passes = self.passes(question) if question.kind == "closed" else {}
        return [question.ask(request, step=step) for step, request in passes.items()]

    def passes(self, question: Question) -> dict[str, Request]:
        raise NotImplementedError

    def read(self, replies: list[Reply]) -> Reading:
        """The mean P(yes) of the passes, in log space so that a saturated one keeps its logit."""
        logprobs = np.array([reply.option_logprobs for reply in replies])
        logits, mass = logprobs[:, 0] - logprobs[:, 1], float(np.exp(logprobs).sum(axis=1).mean())
        if not np.isfinite(logits).all():  # an error record: the model overflowed
            return Reading()
        if not np.exp(logprobs).any(axis=1).all():  # a server listed no option at all
            return Reading(columns={"option_mass": mass, "low_mass": True})
        logit = float(logsumexp(log_expit(logits)) - logsumexp(log_expit(-logits)))
        columns = {
            "p_yes": float(expit(logit)),
            "logit_yes": logit,
            "option_mass": mass,
            "low_mass": is_low_mass(logprobs),
        }
        if len(replies) > 1:
            for reply, own in zip(replies, logits.tolist(), strict=True):
                columns |= {
                    f"p_yes_{reply.step}": float(expit(own)),
                    f"logit_yes_{reply.step}": own,
                }
        return Reading("yes" if logit >= 0 else "no", float(expit(abs(logit))), columns)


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
    """A two-option question asked in both orders, which cancels the model's taste for a letter."""

    position, feeds_heads, state_step = 20, True, YES_FIRST
    # Here the instruction comes last. With it first, SmolVLM mostly picks B in both orders.
    prompt = "Question: {question}\nChoices:\n{options}\nGive the letter of your choice."

    def passes(self, question: Question) -> dict[str, Request]:
        return swap_passes(
            question.view,
            lambda options: question.prompt(self.name, options=options),
            question.asking.letter_prefix,
        )


@registry.strategy("logit")
class Logit(ReadoutStrategy):
    """Yes against no at the first token, as in Equation 3 of the medical paper."""

    position, state_step = 30, "first"
    prompt = "Answer the question about the image with yes or no." + QUESTION_LINE

    def passes(self, question: Question) -> dict[str, Request]:
        task = Readout((("yes", "Yes", "YES"), ("no", "No", "NO")))
        return {"first": Request(question.view, question.prompt(self.name), task)}


def swap_passes(view: View, prompt: Callable[[str], str], prefix: str) -> dict[str, Request]:
    """Both orders. `prompt` words the question around the lines of its options."""
    return {
        YES_FIRST: Request(view, prompt("A. yes\nB. no"), Readout((("A",), ("B",))), prefix),
        NO_FIRST: Request(view, prompt("A. no\nB. yes"), Readout((("B",), ("A",))), prefix),
    }


def is_low_mass(option_logprobs: ArrayLike) -> bool:
    """Whether any of a readout's passes put almost none of its probability on the options."""
    return bool((np.exp(option_logprobs).sum(axis=-1) < LEAST_OPTION_MASS).any())
