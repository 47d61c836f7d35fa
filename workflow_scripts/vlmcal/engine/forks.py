"""The fast path for models with recurrent layers, whose state cannot hold a tree.

The image is encoded once. Each prompt goes on from a copy of that state, with no padding.
"""

from copy import deepcopy
from typing import Any

import torch

from vlmcal.engine.model import Step, VisionLanguageModel
from vlmcal.engine.paths import Prompt
from vlmcal.engine.trunks import Trunk, after_image, next_positions


class ForkedPath:
    name, takes_many = "forks", False

    def __init__(self, model: VisionLanguageModel) -> None:
        self._model, self._position = model, 0
        self._cache: Any = None
        self.prompt_tokens: list[list[int]] = []

    def start(self, prompts: list[Prompt]) -> Step:
        ((sight, text),) = prompts
        if sight.trunk is None:
            tokens = sight.inputs["input_ids"]
            cache = self._model.forward(**sight.inputs, use_cache=True)[1]
            sight.trunk = Trunk(tokens[0].tolist(), next_positions(self._model, tokens)[0], cache)
        branch = after_image(self._model, text)
        self.prompt_tokens = [sight.trunk.tokens + branch]
        self._cache, self._position = deepcopy(sight.trunk.state), sight.trunk.position
        return self._append(torch.tensor([branch]))

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        self._cache.reorder_cache(self._model.tensor(parents))
        return self._append(torch.tensor(tokens)[:, None])

    def _append(self, tokens: torch.Tensor) -> Step:
        positions = (self._position + torch.arange(tokens.shape[1])).expand_as(tokens)
        self._position += tokens.shape[1]
        step, self._cache = self._model.forward(
            input_ids=tokens, position_ids=positions, cache=self._cache, use_cache=True
        )
        return step
