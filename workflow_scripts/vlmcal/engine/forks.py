"""The fast path for models with recurrent layers, whose state cannot hold a tree.

Each image is encoded once, and each prompt goes on from a copy of that state. Padding would move
a recurrent state, so only prompts of one length share a pass. Then all rows decode together.
"""

from collections import defaultdict
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from vlmcal.engine.model import Step, VisionLanguageModel
from vlmcal.engine.paths import Prompt
from vlmcal.engine.runner import PreparedView
from vlmcal.engine.trunks import Trunk, after_image, next_positions


@dataclass
class _Rows:
    """Keys and values are padded on the left, to the longest row."""

    cache: Any
    length: Tensor
    position: Tensor  # of the next token


class ForkedPath:
    name, takes_many = "forks", True

    def __init__(self, model: VisionLanguageModel) -> None:
        self._model = model
        self._rows: list[_Rows] = []  # kept apart until a token is drawn, which a readout never is
        self._place = torch.zeros(0)  # of each row among them
        self.prompt_tokens: list[list[int]] = []

    def start(self, prompts: list[Prompt]) -> Step:
        self._rows = []
        trunks = [self._trunk(prepared) for prepared, _ in prompts]
        branches = [after_image(self._model, text) for _, text in prompts]
        self.prompt_tokens = [t.tokens + b for t, b in zip(trunks, branches, strict=True)]
        alike, steps = defaultdict(list), []
        for row, branch in enumerate(branches):
            alike[len(branch)].append(row)
        for rows in alike.values():
            self._rows.append(_joined([trunks[row].state for row in rows]))
            steps.append(self._append(self._rows[-1], torch.tensor([branches[r] for r in rows])))
        self._place = torch.tensor([row for rows in alike.values() for row in rows]).argsort()
        return Step(
            torch.cat([step.logits for step in steps])[self._place],
            torch.cat([step.hidden for step in steps])[self._place],
        )

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        rows = self._rows[0] if len(self._rows) == 1 else _joined(self._rows)
        chosen, self._place = self._place[parents], torch.arange(len(parents))
        self._rows = [rows]
        rows.cache.reorder_cache(self._model.tensor(chosen))
        rows.length, rows.position = rows.length[chosen], rows.position[chosen]
        return self._append(rows, torch.tensor(tokens)[:, None])

    def _trunk(self, prepared: PreparedView) -> Trunk:
        if prepared.trunk is None:
            tokens = prepared.inputs["input_ids"]
            cache = self._model.forward(**prepared.inputs, use_cache=True)[1]
            position = next_positions(self._model, tokens)
            state = _Rows(cache, torch.tensor([tokens.shape[1]]), torch.tensor(position))
            prepared.trunk = Trunk(tokens[0].tolist(), position[0], state)
        trunk: Trunk = prepared.trunk
        return trunk

    def _append(self, rows: _Rows, tokens: Tensor) -> Step:
        new, old = torch.arange(tokens.shape[1]), _slots(rows)
        slot = torch.arange(old + len(new))
        hidden = (slot < old - rows.length[:, None, None]) | (slot > old + new[:, None])
        dtype = self._model.network.dtype
        mask = torch.zeros(hidden.shape, dtype=dtype).masked_fill(hidden, torch.finfo(dtype).min)
        masks = {"full_attention": self._model.tensor(mask[:, None]), "linear_attention": None}
        step, rows.cache = self._model.forward(
            input_ids=tokens,
            position_ids=rows.position[:, None] + new,
            attention_mask=masks,
            cache=rows.cache,
            use_cache=True,
        )
        rows.length, rows.position = rows.length + len(new), rows.position + len(new)
        return step


def _slots(rows: _Rows) -> int:
    return int(rows.cache.get_mask_sizes(0, 0)[0])


def _joined(parts: list[_Rows]) -> _Rows:
    """A copy, since a pass changes recurrent states in place."""
    slots, cache = max(map(_slots, parts)), copy(parts[0].cache)
    cache.layers = []
    for layers in zip(*(part.cache.layers for part in parts), strict=True):
        cache.layers.append(joined := deepcopy(layers[0]))
        for name in {"keys", "values"} & vars(joined).keys():
            own = [getattr(layer, name) for layer in layers]
            setattr(joined, name, torch.cat([pad(x, (0, 0, slots - x.shape[2], 0)) for x in own]))
        for name in {"conv_states", "recurrent_states"} & vars(joined).keys():
            getattr(joined, name)[0] = torch.cat([getattr(layer, name)[0] for layer in layers])
    lengths, positions = zip(*((part.length, part.position) for part in parts), strict=True)
    return _Rows(cache, torch.cat(lengths), torch.cat(positions))
