"""What can be asked of a model, and the keys under which its replies are stored.

Each `stored` method spells out the form that is hashed, so renaming a field voids nothing. The
forms are frozen: a new field may join one only where it is not at its default.
"""

from dataclasses import dataclass
from typing import Any

from vlmcal.digests import digest, seed_from
from vlmcal.models.spec import ModelSpec

# Raise this by hand whenever the same request would get another result: a change to image
# preparation, perturbation, chat formatting or sampling. It voids every stored reply.
# tests/engine/test_golden.py fails when such a change goes unmarked.
SEMANTICS_VERSION = 1
# Servers are asked for the log-probabilities of draws only where their stream begins with these.
CLEAN, PERTURBED, WEIGHED = "clean", "perturbed", "weighed "
Stored = dict[str, Any]


@dataclass(frozen=True)
class View:
    """An image as the model sees it. Number 0 is the clean view."""

    image_id: str
    max_side: int | None
    number: int = 0
    preset: str | None = None
    keep_size: bool = False  # whether a perturbed view is fitted to the clean one's size

    def stored(self) -> Stored:
        return {
            "image_id": self.image_id,
            "max_side": self.max_side,
            "number": self.number,
            "preset": self.preset,
        } | ({"keep_size": True} if self.keep_size else {})


@dataclass(frozen=True)
class Readout:
    """The next token's probability of being each option, summed over the option's words."""

    options: tuple[tuple[str, ...], ...]

    def stored(self) -> Stored:
        return {"options": self.options}


@dataclass(frozen=True)
class Filters:
    top_p: float = 1.0
    top_k: int | None = None
    repetition_penalty: float = 1.0

    def stored(self) -> Stored:
        return {
            "top_p": self.top_p,
            "top_k": self.top_k,
            "repetition_penalty": self.repetition_penalty,
        }

    @classmethod
    def shipped(cls, generation: dict[str, Any]) -> "Filters":
        """A checkpoint's own. transformers' generate applies top-k 50 when it says nothing."""
        top_k = 50 if generation.get("top_k") is None else generation["top_k"] or None
        return cls(
            generation.get("top_p") or 1.0, top_k, generation.get("repetition_penalty") or 1.0
        )


@dataclass(frozen=True)
class Draws:
    max_tokens: int
    n: int = 1
    temperature: float = 0.0  # 0 is greedy
    filters: Filters | None = Filters()  # None takes the checkpoint's own
    seed: int = 0
    stream: str = ""  # draws of different streams are independent

    def stored(self) -> Stored:
        return {
            "max_tokens": self.max_tokens,
            "n": self.n,
            "temperature": self.temperature,
            "filters": self.filters and self.filters.stored(),
            "seed": self.seed,
            "stream": self.stream,
        }


@dataclass(frozen=True)
class Trace:
    """The greedy reply, with the hidden state at its end."""

    max_tokens: int
    blind: bool  # also score that reply without the image

    def stored(self) -> Stored:
        return {"max_tokens": self.max_tokens, "blind": self.blind}


@dataclass(frozen=True)
class Released:
    """A decision model's own readout. Its publisher's code writes the prompt, from these too."""

    state: str
    name: str

    def stored(self) -> Stored:
        return {"state": self.state, "name": self.name}


@dataclass(frozen=True)
class Request:
    view: View
    prompt: str
    task: Readout | Draws | Trace | Released
    reply_prefix: str = ""  # words put in the model's mouth

    def stored(self) -> Stored:
        return {
            "view": self.view.stored(),
            "prompt": self.prompt,
            "task": self.task.stored(),
            "reply_prefix": self.reply_prefix,
        }

    def key(self, model: ModelSpec) -> str:
        return digest([SEMANTICS_VERSION, model.identity(), self.stored()])

    @property
    def needs_logprobs(self) -> bool:
        """Whether its reply is useless without log-probabilities, which not every backend has."""
        if not isinstance(self.task, Draws):
            return True
        return self.task.stream in (CLEAN, PERTURBED) or self.task.stream.startswith(WEIGHED)

    def draw_seed(self, draw: int) -> int:
        """A draw's seed is the same whatever the batch, the shard or the number of draws."""
        assert isinstance(self.task, Draws)
        asked = [self.view.stored(), self.prompt, self.reply_prefix]
        return seed_from(self.task.seed, self.task.stream, asked, draw)
