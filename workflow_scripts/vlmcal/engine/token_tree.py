"""The fast path: every prompt and draw about one view, as a tree of tokens in one cache.

The image is encoded once. All later tokens are appended to that one sequence, each with its true
position and a mask that shows it only its ancestors. So nothing is padded, a shared prefix is
computed and stored once, and forking a row copies nothing.
"""

from typing import Any

import torch
from PIL.Image import Image

from vlmcal.engine.model import Step, VisionLanguageModel

# The tree needs full attention in every layer and one position for each token. An architecture
# is listed once tests hold it equal to the plain forward pass.
ARCHITECTURES = ("idefics3",)


class TokenTree:
    shares_prefix = True

    def __init__(self, model: VisionLanguageModel, image: Image) -> None:
        self._model = model
        self._image_token = model.network.config.image_token_id
        text = model.chat.text("?", image=True)
        inputs = model.encode(image, text)
        tokens = inputs.pop("input_ids")[0].tolist()
        self._trunk = tokens[: len(tokens) - len(self._after_image(text))]
        del inputs["attention_mask"]
        self._cache: Any = model.forward(
            input_ids=model.tensor([self._trunk]), **inputs, logits_to_keep=1
        )[1]
        self._visible = torch.ones(0, len(self._trunk), dtype=torch.bool)  # rows by cache entries
        self.prompt_tokens: list[list[int]] = []

    def start(self, texts: list[str]) -> Step:
        trunk = len(self._trunk)
        self._cache.crop(trunk - self._cache.get_seq_length())
        branches = [self._after_image(text) for text in texts]
        self.prompt_tokens = [self._trunk + branch for branch in branches]

        nodes: dict[tuple[int, int], int] = {}  # (parent, token) to node; -1 is the trunk
        leaves = []
        for branch in branches:
            node = -1
            for token in branch:
                node = nodes.setdefault((node, token), len(nodes))
            leaves.append(node)
        visible = torch.zeros(len(nodes), trunk + len(nodes), dtype=torch.bool)
        visible[:, :trunk] = True
        for (parent, _), node in nodes.items():
            if parent >= 0:
                visible[node] = visible[parent]
            visible[node, trunk + node] = True
        return self._append([token for _, token in nodes], visible, leaves)

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        inherited = self._prune(self._visible[parents])
        visible = torch.cat([inherited, torch.eye(len(tokens), dtype=torch.bool)], dim=1)
        return self._append(tokens, visible, list(range(len(tokens))))

    def _append(self, tokens: list[int], visible: torch.Tensor, rows: list[int]) -> Step:
        dtype = self._model.network.dtype
        mask = torch.zeros(visible.shape, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
        step, self._cache = self._model.forward(
            input_ids=self._model.tensor([tokens]),
            position_ids=self._model.tensor(visible.sum(dim=1)[None] - 1),
            attention_mask=self._model.tensor(mask[None, None]),
            cache=self._cache,
            logits_to_keep=self._model.tensor(rows),
        )
        self._visible = visible[rows]
        return step

    def _prune(self, visible: torch.Tensor) -> torch.Tensor:
        """Drop the entries of finished rows once they fill a quarter of the cache."""
        needed = visible.any(dim=0).nonzero()[:, 0]
        if len(needed) > 0.75 * visible.shape[1]:
            return visible
        for layer in self._cache.layers:
            kept = needed.to(layer.keys.device)
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]
        return visible[:, needed]

    def _after_image(self, text: str) -> list[int]:
        tokens: list[int] = self._model.tokenizer.encode(text, add_special_tokens=False)
        return tokens[tokens.index(self._image_token) + 1 :]
