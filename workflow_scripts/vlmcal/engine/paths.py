"""What the sampler needs from a way of running the model, and the plain way."""

from typing import Any, Protocol

from PIL.Image import Image

from vlmcal.engine.model import Step, VisionLanguageModel


class DecodingPath(Protocol):
    """Runs texts about one view. A row is a text and the tokens drawn after it so far."""

    shares_prefix: bool  # if false, `start` takes one text at a time
    prompt_tokens: list[list[int]]  # of the texts last started

    def start(self, texts: list[str]) -> Step:
        """Forget all rows, and begin one for each text."""

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        """Replace the rows: new row i is old row `parents[i]` followed by `tokens[i]`."""


class PlainPath:
    """A whole forward pass for each text. It assumes nothing about the architecture."""

    shares_prefix = False

    def __init__(self, model: VisionLanguageModel, image: Image) -> None:
        self._model, self._image = model, image
        self._cache: Any = None
        self.prompt_tokens: list[list[int]] = []

    def start(self, texts: list[str]) -> Step:
        (text,) = texts
        inputs = self._model.encode(self._image, text)
        self.prompt_tokens = inputs["input_ids"].tolist()
        step, self._cache = self._model.forward(**inputs, logits_to_keep=1)
        return step

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        self._cache.reorder_cache(self._model.tensor(parents))
        step, self._cache = self._model.forward(
            input_ids=self._model.tensor(tokens)[:, None], cache=self._cache, logits_to_keep=1
        )
        return step
