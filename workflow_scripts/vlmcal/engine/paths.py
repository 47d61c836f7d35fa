"""What the sampler needs from a way of running the model, and the plain way."""

from typing import Any, Protocol

import numpy as np

from vlmcal.engine.model import Step, VisionLanguageModel
from vlmcal.engine.runner import PreparedView

Prompt = tuple[PreparedView, str]


class DecodingPath(Protocol):
    """A row is a text about a view, and the tokens drawn after it so far."""

    name: str
    takes_many: bool  # if false, `start` takes one prompt at a time
    prompt_tokens: list[list[int]]  # of the prompts last started

    def start(self, prompts: list[Prompt]) -> Step:
        """Forget all rows, and begin one for each prompt."""

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        """Replace the rows: new row i is old row `parents[i]` followed by `tokens[i]`."""


class TorchPath(DecodingPath, Protocol):
    """A path whose rows hold a device's memory."""

    def finish(self) -> None:
        """Free the rows, and leave each view its trunk for later requests."""

    def clear(self) -> None:
        """Free the rows at once, in whatever state a failure left them. Trunks may be lost."""


class PlainPath:
    """A whole forward pass for each prompt. It assumes nothing about the architecture."""

    name, takes_many = "plain", False

    def __init__(self, model: VisionLanguageModel) -> None:
        self._model = model
        self._cache: Any = None
        self.prompt_tokens: list[list[int]] = []

    def start(self, prompts: list[Prompt]) -> Step:
        ((prepared, text),) = prompts
        inputs = self._model.encode(prepared.image, text)
        self.prompt_tokens = inputs["input_ids"].tolist()
        step, self._cache = self._model.forward(**inputs, use_cache=True)
        return step

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        rows, new = self._model.send(np.array(parents), np.array(tokens)[:, None])
        self._cache.reorder_cache(rows)
        step, self._cache = self._model.forward(input_ids=new, cache=self._cache, use_cache=True)
        return step

    def clear(self) -> None:
        self._cache = None

    finish = clear
