"""What a strategy declares, the replies that it is given, and what it makes of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, ClassVar

from vlmcal import registry
from vlmcal.data.answers import normalise
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import WEIGHED, Draws, Request
from vlmcal.errors import InputError
from vlmcal.strategies.parsers.answers import parse_open, parse_yes_no
from vlmcal.strategies.parsers.choice import parse_choice
from vlmcal.strategies.question import Question

if TYPE_CHECKING:
    from vlmcal.study.schema import Study

QUESTION_LINE = (
    "\nQuestion: {question}"  # last in most prompts, so that all share what comes before
)
RULES = ("readout", "sample", "perturb", "verbalize")
# These label the hallucination scores' draws, and the rows that count them together.
GREEDY, HALLUCINATION = "greedy", "hallucination"


@dataclass(frozen=True, slots=True)
class Reply:
    """One text that a model wrote, or one pass of a readout."""

    question: str
    kind: str  # "closed" if the answer is yes or no, "choice" if it has options, and else "open"
    step: str = "first"
    text: str = ""
    prefix: str = ""  # words that were put in the model's mouth
    option_logprobs: Sequence[float] = ()
    _logprobs: Sequence[float] | None = None
    options: tuple[str, ...] = ()  # of a choice. The first is A

    @property
    def answer(self) -> str | None:
        """The answer that vlmcal's own parser finds in the text. A choice's is its letter."""
        return answer_in(self.text, self.kind, self.options)

    @property
    def logprobs(self) -> Sequence[float]:
        """Each token's log-probability. A reply that ends at once has its end token's."""
        if self._logprobs is None:
            raise InputError("it reads 'logprobs', so it must declare: needs_logprobs = True")
        return self._logprobs


@dataclass(frozen=True, slots=True)
class Reading:
    """What a built-in makes of its replies, with further columns of the table of answers."""

    answer: str | None = None
    confidence: float | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)


class Strategy(registry.Extension):
    """A way to get an answer and a confidence from a model. It needs only `prompt` and `read`."""

    prompt: ClassVar[str] = ""  # with {question}, and optionally {form}
    draws: ClassVar[int] = 0  # at the study's temperature. With 0, the one likeliest reply
    max_tokens: ClassVar[int | None] = None  # by default the study's `sampling.max_tokens`
    needs_logprobs: ClassVar[bool] = False
    takes_choices: ClassVar[bool | None] = None  # by default, unless it has an `ask` of its own

    prompts: ClassVar[Mapping[str, str]] = {}  # all its defaults, by their key under `prompts`
    borrows: ClassVar[Sequence[str]] = ()  # the keys of other strategies' prompts that it uses
    rule: ClassVar[str] = "sample"  # which of the workflow's rules asks for it
    is_offered: ClassVar[bool] = True  # whether a study may list it under `strategies`
    is_main: ClassVar[bool] = True  # whether the busier figures keep it
    leads: ClassVar[bool] = False  # whether findings are about it, where its replies are readable
    reads_each_draw: ClassVar[bool] = False  # whether `read` gets one draw's steps at a time
    votes: ClassVar[bool] = False  # whether its confidence is the share of draws that agree
    has_spare_draws: ClassVar[bool] = False  # beyond `sampling.n`, for the ablation
    states_confidence: ClassVar[bool] = False  # whether the model itself says how sure it is
    is_readout: ClassVar[bool] = False  # whether it weighs given answers, and so suits no open item
    rotates_options: ClassVar[bool] = False  # whether it asks a choice in each cyclic order
    needs_release: ClassVar[bool] = False  # whether it runs the code that a model ships
    feeds_heads: ClassVar[bool] = False
    state_step: ClassVar[str | None] = None  # the step whose hidden state a head may read

    @classmethod
    def suits_choices(cls) -> bool:
        """One that words its own requests may never show the options, so it must declare this."""
        if cls.takes_choices is None:
            return cls.ask is Strategy.ask and not cls.is_readout
        return cls.takes_choices

    def ask(self, question: Question) -> list[Ask]:
        max_tokens = self.max_tokens or question.asking.sampling.max_tokens
        name = type(self).name  # a plug-in may use `self.name` for something else
        stream = f"{WEIGHED}{name}" if self.needs_logprobs else name
        task = Draws(max_tokens, stream=stream if self.needs_logprobs else "")
        if self.draws:
            task = question.draws(self.draws, max_tokens, stream)
        return [question.ask(Request(question.view, question.prompt(name), task))]

    def read(self, replies: list[Reply]) -> tuple[str | None, float | None] | Reading:
        """The answer to one question and the confidence in it. Either is None if there is none."""
        raise NotImplementedError

    def checked_reading(self, replies: list[Reply]) -> Reading:
        found = self.read(replies)
        if isinstance(found, Reading):
            return found
        if not (isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], str | None)):
            raise InputError(f"read must return (answer, confidence), not {found!r:.80}.")
        answer, confidence = normalise(found[0] or "") or None, found[1]
        if replies[0].kind == "choice":
            answer = _checked_letter(found[0], replies[0].options)
        if replies[0].kind == "closed" and answer not in ("yes", "no", None):
            raise InputError(
                "the answer to a closed question must be 'yes', 'no' or None, not "
                f"{found[0]!r:.80}. A reply's 'answer' is always one of them."
            )
        if confidence is not None and not (
            isinstance(confidence, Real) and 0 <= float(confidence) <= 1
        ):
            raise InputError(
                f"a confidence must lie between 0 and 1, or be None, not {confidence!r:.80}."
            )
        # Without an answer there is nothing to be confident of.
        return Reading(answer, None if confidence is None or answer is None else float(confidence))

    def try_out(self, study: "Study") -> None:
        self._try_replies("closed", "Yes")
        self._try_replies("open", "A cat")

    def try_out_choices(self, study: "Study") -> None:
        """Only a study that has choices tries this, since older plug-ins know no such kind."""
        self._try_replies("choice", "B", ("a dog", "a cat", "a bird"))

    def _try_replies(self, kind: str, answer: str, options: tuple[str, ...] = ()) -> None:
        """Models also write what nobody asked for, and sometimes nothing."""
        logprobs = (math.log(0.9), math.log(0.6)) if self.needs_logprobs else None
        for text in (f"Answer: {answer}\nConfidence: 80%", f"{answer}.", ""):
            reply = Reply("What is this?", kind, text=text, _logprobs=logprobs, options=options)
            self.checked_reading([reply] * max(self.draws, 1))

    @classmethod
    def check_declaration(cls) -> None:
        if cls.name in (GREEDY, HALLUCINATION):
            raise InputError("that name is already in use, by vlmcal itself. Choose another.")
        if cls.read is Strategy.read:
            raise InputError("it needs a method read(self, replies).")
        if cls.rule not in RULES:
            raise InputError(f"its 'rule' must be one of {', '.join(RULES)}.")
        if cls.ask is Strategy.ask and not (
            isinstance(cls.prompt, str) and "{question}" in cls.prompt
        ):
            raise InputError("it needs a 'prompt' that contains {question}.")
        if not (
            isinstance(cls.draws, int)
            and cls.draws >= 0
            and isinstance(cls.max_tokens, int | None)
            and (cls.max_tokens is None or cls.max_tokens > 0)
        ):
            raise InputError("its 'draws' must be a whole number from 0, and 'max_tokens' from 1.")
        if cls.prompt:
            cls.prompts = {cls.name: cls.prompt, **vars(cls).get("prompts", {})}


def _checked_letter(answer: str | None, options: Sequence[str]) -> str | None:
    letters = list(ascii_uppercase[: len(options)])
    if answer and answer not in letters:
        raise InputError(
            f"the answer to this choice must be a letter from 'A' to '{letters[-1]}', or None, not "
            f"{answer!r:.80}. A reply's 'answer' is always one of them. To leave choices out, "
            "declare: takes_choices = False"
        )
    return answer or None


@lru_cache(maxsize=4096)  # most draws repeat a few short replies
def answer_in(
    text: str, kind: str, options: tuple[str, ...] = (), *, reasoned: bool = False
) -> str | None:
    if kind == "choice":
        return parse_choice(text, options, reasoned=reasoned)
    if kind == "closed":
        return parse_yes_no(text)
    return normalise(parse_open(text, reasoned=reasoned) or "") or None
