"""What a hallucination score declares, and the evidence that it is computed from."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from vlmcal import registry
from vlmcal.engine.requests import CLEAN, PERTURBED
from vlmcal.errors import InputError
from vlmcal.names import CHOICE_COLUMNS, COLUMNS_IN_USE
from vlmcal.stats.arrays import Floats
from vlmcal.strategies.evidence import CONTRAST, TRACED
from vlmcal.strategies.strategy import GREEDY

if TYPE_CHECKING:
    from vlmcal.study.schema import Study

NEEDS = (CLEAN, PERTURBED, TRACED, CONTRAST)


class Answer(NamedTuple):
    answer: str | None  # normalised, or a choice's letter. It is None if the reply held none
    cluster: int  # shared by a question's answers that mean the same, and -1 for no answer


class Draw(NamedTuple):
    answer: str | None
    cluster: int
    mean_logprob: float  # of its tokens


class Traced(NamedTuple):
    """The greedy reply, token by token."""

    text: str
    answer: str | None
    logprobs: Sequence[float]
    blind_logprobs: Sequence[float] | None  # of the same tokens without the image, under `contrast`


class Evidence:
    """What one model said to one question. It holds no label, and only what the score needs."""

    def __init__(
        self, question: str, kind: str, parts: Mapping[str, Any], options: tuple[str, ...] = ()
    ) -> None:
        self.question, self.kind, self.options, self._parts = question, kind, options, parts

    @property
    def greedy(self) -> Answer:
        return Answer(*self._part(GREEDY, CLEAN)[0][:2])

    @property
    def clean(self) -> list[Draw]:
        return list(self._part(CLEAN, CLEAN))

    @property
    def perturbed(self) -> list[Draw]:
        return list(self._part(PERTURBED, PERTURBED))

    @property
    def traced(self) -> Traced:
        return Traced(*self._part(TRACED, TRACED))

    @property
    def contrast(self) -> Traced:
        return Traced(*self._part(CONTRAST, CONTRAST))

    def _part(self, role: str, need: str) -> Any:
        if role not in self._parts:
            raise InputError(f"it reads 'evidence.{role}', so add '{need}' to its 'needs'.")
        return self._parts[role]


class Score(registry.Extension):
    """A number for each answer, where higher means more likely hallucinated."""

    needs: ClassVar[Sequence[str]] = (CLEAN,)  # of NEEDS: the draws that models must make for it

    def compute(self, evidence: Evidence) -> float:
        raise NotImplementedError

    def checked_value(
        self, question: str, kind: str, parts: Mapping[str, Any], options: tuple[str, ...] = ()
    ) -> float:
        """`parts` has all the evidence on a question, by role, of which the score sees its own."""
        own = {role: parts[role] for role in self.roles()}
        value = self.compute(Evidence(question, kind, own, options))
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"compute must return one finite number, not {value!r:.80}.")
        return float(value)

    @classmethod
    def roles(cls) -> list[str]:
        """The roles of the replies that it reads. Clean draws come with the greedy answer."""
        return [*cls.needs, GREEDY] if CLEAN in cls.needs else list(cls.needs)

    @classmethod
    def is_sampled(cls) -> bool:
        """Whether it reads draws, which must then be clustered."""
        return CLEAN in cls.needs or PERTURBED in cls.needs

    @classmethod
    def is_fitted(cls) -> bool:
        return issubclass(cls, FittedScore)

    @classmethod
    def looks_inside(cls) -> bool:
        """Whether it needs more of a model than a server gives."""
        return cls.is_fitted() or CONTRAST in cls.needs

    def try_out(self, study: "Study") -> None:
        self._try_draws(study, "open", lambda n: (f"animal {n}", n))

    def try_out_choices(self, study: "Study") -> None:
        """Only a study that has choices tries this, since older plug-ins know no such kind."""
        self._try_draws(study, "choice", lambda n: ("ABC"[n % 3], n % 3), ("dog", "cat", "bird"))

    def _try_draws(
        self,
        study: "Study",
        kind: str,
        nth: Callable[[int], tuple[str, int]],
        options: tuple[str, ...] = (),
    ) -> None:
        """Draws may all agree, all differ or all be unreadable, and a reply may be one token."""
        counts = {
            GREEDY: 1,
            CLEAN: study.hallucination_scoring.clean_draws,
            PERTURBED: study.perturbation.views,
        }
        cases: list[tuple[Callable[[int], tuple[str | None, int]], list[float]]] = [
            (lambda _: nth(0), [-0.1]),
            (nth, [-0.1, -2.0, -0.5]),
            (lambda _: (None, -1), [-3.0, -1.0]),
        ]
        for answer_of, logprobs in cases:
            parts: dict[str, Any] = {
                role: [Draw(*answer_of(n), logprobs[n % len(logprobs)]) for n in range(count)]
                for role, count in counts.items()
            }
            answer = answer_of(0)[0]
            parts[TRACED] = Traced(answer or "", answer, logprobs, None)
            parts[CONTRAST] = Traced(answer or "", answer, logprobs, logprobs[::-1])
            self.checked_value("What is this?", kind, parts, options)

    @classmethod
    def check_declaration(cls) -> None:
        if COLUMNS_IN_USE.fullmatch(cls.name) or cls.name in CHOICE_COLUMNS:
            raise InputError(
                "that name is already in use, by a column of the tables. Choose another."
            )
        if isinstance(cls.needs, str) or not (cls.needs and set(cls.needs) <= set(NEEDS)):
            raise InputError(f"its 'needs' must be a list of some of: {', '.join(NEEDS)}.")
        if cls.compute is Score.compute and not cls.is_fitted():
            raise InputError("it needs a method compute(self, evidence).")


class FittedScore(Score):
    """A score that learns from labels, and so is computed inside each fold and has no column."""

    needs = (TRACED,)

    def fit_and_score(self, hidden: Floats, wrong: Floats, group: Sequence[str]) -> Floats:
        """A score for each row of `hidden`. Only the first rows have a label, in `wrong`."""
        raise NotImplementedError
