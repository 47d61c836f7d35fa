"""The draws that hallucination scores are computed from. All use the prompt of `sampling`."""

from dataclasses import replace

from vlmcal import registry
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import CLEAN, PERTURBED, Draws, Request, Trace
from vlmcal.strategies.question import Question
from vlmcal.strategies.sampling import DrawStrategy, Sampling
from vlmcal.strategies.strategy import GREEDY, Reading, Reply

TRACED, CONTRAST = "traced", "contrast"
CLUSTERED = [GREEDY, CLEAN, PERTURBED]  # the roles whose answers are grouped by meaning


class _Evidence(DrawStrategy):
    is_offered, borrows = False, (Sampling.name,)


@registry.strategy(CLEAN)
class CleanDraws(_Evidence):
    """The greedy answer, and several draws on the image as it is."""

    def ask(self, question: Question) -> list[Ask]:
        prompt, max_tokens = question.prompt(Sampling.name), question.asking.sampling.max_tokens
        draws = question.draws(question.asking.clean_draws, max_tokens, CLEAN)
        greedy = question.ask(Request(question.view, prompt, Draws(max_tokens)))
        return [replace(greedy, role=GREEDY), question.ask(Request(question.view, prompt, draws))]


@registry.strategy(PERTURBED)
class PerturbedDraws(_Evidence):
    """One draw on each perturbed view."""

    rule = "perturb"

    def ask(self, question: Question) -> list[Ask]:
        prompt, perturbation = question.prompt(Sampling.name), question.asking.perturbation
        draw = question.draws(1, question.asking.sampling.max_tokens, PERTURBED)
        views = (
            replace(
                question.view,
                number=number,
                preset=perturbation.preset,
                keep_size=perturbation.keep_size,
            )
            for number in range(1, perturbation.views + 1)
        )
        return [question.ask(Request(view, prompt, draw)) for view in views]


@registry.strategy(TRACED)
class TracedAnswer(_Evidence):
    """The greedy answer, with each token's log-probability and the hidden state at its end."""

    is_blind = False

    def ask(self, question: Question) -> list[Ask]:
        task = Trace(question.asking.sampling.max_tokens, blind=self.is_blind)
        return [question.ask(Request(question.view, question.prompt(Sampling.name), task))]

    def read(self, replies: list[Reply]) -> Reading:
        reading, (seen, *blind) = super().read(replies), replies
        tokens = {"logprobs": seen.logprobs, "blind_logprobs": blind[0].logprobs if blind else None}
        return replace(reading, columns={**reading.columns, **tokens})


@registry.strategy(CONTRAST)
class ContrastedAnswer(TracedAnswer):
    """The greedy answer, whose tokens are scored a second time without the image."""

    is_blind = True
