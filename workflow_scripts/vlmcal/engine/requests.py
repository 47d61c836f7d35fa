"""What can be asked of a model, and the keys under which its replies are stored."""

from dataclasses import asdict, dataclass
from typing import Any

from vlmcal.digests import digest, seed_from

# Raise this by hand whenever the same request would get another result: a change to image
# preparation, perturbation, chat formatting or sampling. It voids every stored reply.
# tests/test_golden.py fails when such a change goes unmarked.
SEMANTICS_VERSION = 1


@dataclass(frozen=True)
class View:
    """An image as the model sees it. Number 0 is the clean view."""

    image_id: str
    max_side: int | None
    number: int = 0
    preset: str | None = None


@dataclass(frozen=True)
class Readout:
    """The next token's probability of being each option, summed over the option's words."""

    options: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Filters:
    top_p: float = 1.0
    top_k: int | None = None
    repetition_penalty: float = 1.0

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


@dataclass(frozen=True)
class Trace:
    """The greedy reply, with the hidden state at its end."""

    max_tokens: int
    blind: bool  # also score that reply without the image


@dataclass(frozen=True)
class Released:
    """A decision model's own readout. Its publisher's code writes the prompt, from these too."""

    state: str
    name: str


@dataclass(frozen=True)
class Request:
    view: View
    prompt: str
    task: Readout | Draws | Trace | Released
    reply_prefix: str = ""  # words put in the model's mouth

    def key(self, model: dict[str, Any]) -> str:
        return digest([SEMANTICS_VERSION, identity(model), asdict(self)])

    def draw_seed(self, draw: int) -> int:
        """The same whatever the batch, the shard or the number of draws."""
        assert isinstance(self.task, Draws)
        asked = [asdict(self.view), self.prompt, self.reply_prefix]
        return seed_from(self.task.seed, self.task.stream, asked, draw)


def identity(model: dict[str, Any]) -> dict[str, Any]:
    """The settings of a model that decide its results."""
    return {name: model[name] for name in ("backend", "revision", "dtype", "image_splitting")}
