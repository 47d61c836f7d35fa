"""The requests that yield no confidence: ratings of labels, and the verdicts of rivals."""

from vlmcal import registry
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Request
from vlmcal.strategies.question import Question
from vlmcal.strategies.sampling import DrawStrategy
from vlmcal.strategies.strategy import QUESTION_LINE

RATINGS, RATING_TOKENS = 2, 32


@registry.strategy("rating")
class Rating(DrawStrategy):
    """Two independent, blind ratings of a label. The model sees no file name and no label."""

    is_offered = takes_choices = False
    prompt = (
        "You are labelling a photo for a data set. Apply this definition strictly, and reply "
        "with yes or no.\nDefinition: {definition}" + QUESTION_LINE
    )

    def ask(self, question: Question) -> list[Ask]:
        temperature, seed = question.asking.sampling.temperature, question.asking.seed
        task = Draws(RATING_TOKENS, RATINGS, temperature, seed=seed, stream=self.name)
        return [question.ask(Request(question.view, question.prompt(self.name), task))]


@registry.strategy("verdict")
class Verdict(DrawStrategy):
    """One word out of several, from a rival that gives no probability."""

    rule, is_offered, takes_choices = "verbalize", False, False
    prompt = (
        "Look at the photo, and reply with exactly one of these words: {verdicts}." + QUESTION_LINE
    )

    def ask(self, question: Question) -> list[Ask]:
        rivals = question.asking.rivals
        assert rivals is not None
        prompt = question.prompt(self.name, verdicts=", ".join(rivals.verdicts))
        return [question.ask(Request(question.view, prompt, Draws(rivals.max_tokens)))]
