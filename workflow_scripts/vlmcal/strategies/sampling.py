"""The strategies that make many draws, whose agreement is the confidence."""

from vlmcal import registry
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Request
from vlmcal.strategies.question import Question
from vlmcal.strategies.strategy import QUESTION_LINE, Reading, Reply, Strategy, answer_in


class DrawStrategy(Strategy):
    """Each draw is read by itself, for its answer and for how likely the model found it."""

    is_main, reads_each_draw, needs_logprobs = False, True, True
    is_reasoned, takes_choices = False, True

    def read(self, replies: list[Reply]) -> Reading:
        draw = replies[0]
        columns = {"text": draw.text, "mean_logprob": sum(draw.logprobs) / len(draw.logprobs)}
        answer = answer_in(draw.text, draw.kind, draw.options, reasoned=self.is_reasoned)
        return Reading(answer, None, columns)


@registry.strategy("sampling")
class Sampling(DrawStrategy):
    position = 40
    is_main = leads = votes = has_spare_draws = True
    prompt = (
        "Answer the question about the image with {form}. "
        'Write one line that starts with "Answer:", and nothing else.' + QUESTION_LINE
    )

    def ask(self, question: Question) -> list[Ask]:
        sampling = question.asking.sampling
        n = max(sampling.n, sampling.ablation_n or 0)
        task = question.draws(n, sampling.max_tokens, self.name)
        return [question.ask(Request(question.view, question.prompt(self.name), task))]


@registry.strategy("sampling_cot")
class ReasonedSampling(DrawStrategy):
    position = 50
    votes = is_reasoned = True
    prompt = (
        'Think through the question about the image step by step. Write "Reasoning:" followed '
        'by your steps, then a last line with "Answer:" followed by {form}.' + QUESTION_LINE
    )

    def ask(self, question: Question) -> list[Ask]:
        sampling = question.asking.sampling
        task = question.draws(sampling.n, sampling.cot_max_tokens, self.name)
        return [question.ask(Request(question.view, question.prompt(self.name), task))]
