"""The fast path for models with recurrent layers, whose state cannot hold a tree.

Each image is encoded once, and each prompt goes on from a copy of that state. Padding would move
a recurrent state, so only prompts of one length share a pass. Then all rows decode together.
"""

from collections import defaultdict
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from vlmcal.engine.model import Step, VisionLanguageModel
from vlmcal.engine.paths import Prompt
from vlmcal.engine.runner import PreparedView
from vlmcal.engine.trunks import Trunk, after_image, next_positions


@dataclass
class _Rows:
    """Keys and values are padded on the left, to the longest row. All is on the device."""

    cache: Any
    visible: Tensor  # by row and slot: whether it is no padding
    position: Tensor  # by row, of the next token


class ForkedPath:
    name, takes_many = "forks", True

    def __init__(self, model: VisionLanguageModel) -> None:
        self._model, self._dtype = model, model.network.dtype
        self._rows: list[_Rows] = []  # kept apart until a token is drawn, which a readout never is
        self._place = np.zeros(0, dtype=np.int64)  # of each row among them
        self.prompt_tokens: list[list[int]] = []

    def clear(self) -> None:
        self._rows = []

    finish = clear

    def start(self, prompts: list[Prompt]) -> Step:
        self.clear()
        trunks = [self._trunk(prepared) for prepared, _ in prompts]
        branches = [after_image(self._model, text) for _, text in prompts]
        self.prompt_tokens = [t.tokens + b for t, b in zip(trunks, branches, strict=True)]
        alike, steps = defaultdict(list), []
        for row, branch in enumerate(branches):
            alike[len(branch)].append(row)
        for rows in alike.values():
            self._rows.append(_joined([trunks[row].state for row in rows]))
            tokens = self._model.tensor([branches[row] for row in rows])
            steps.append(self._append(self._rows[-1], tokens))
        self._place = np.array([row for rows in alike.values() for row in rows]).argsort()
        (place,) = self._model.send(self._place)
        logits, hidden = (torch.cat([getattr(s, x) for s in steps]) for x in ("logits", "hidden"))
        return Step(logits[place.to(logits.device)], hidden[place.to(hidden.device)])

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        rows = self._rows[0] if len(self._rows) == 1 else _joined(self._rows)
        chosen, self._place = self._place[parents], np.arange(len(parents))
        self._rows = [rows]
        order, new = self._model.send(chosen, np.array(tokens)[:, None])
        if not np.array_equal(chosen, np.arange(len(rows.position))):
            rows.cache.reorder_cache(order)
            rows.visible, rows.position = rows.visible[order], rows.position[order]
        return self._append(rows, new)

    def _trunk(self, prepared: PreparedView) -> Trunk:
        if prepared.trunk is None:
            tokens = prepared.inputs["input_ids"]
            cache = self._model.forward(**prepared.inputs, use_cache=True)[1]
            position = next_positions(self._model, tokens)
            visible = self._model.tensor(torch.ones_like(tokens, dtype=torch.bool))
            state = _Rows(cache, visible, self._model.tensor(position))
            prepared.trunk = Trunk(tokens[0].tolist(), position[0], state)
        trunk: Trunk = prepared.trunk
        return trunk

    def _append(self, rows: _Rows, tokens: Tensor) -> Step:
        old, count = rows.visible.shape[1], tokens.shape[1]
        rows.visible = pad(rows.visible, (0, count), value=True)
        slot = torch.arange(old + count, device=tokens.device)
        visible = rows.visible[:, None, None] & (slot <= slot[old:, None])
        shown = torch.zeros(1, dtype=self._dtype, device=tokens.device)
        mask = torch.where(visible, shown, torch.finfo(self._dtype).min)
        step, rows.cache = self._model.forward(
            input_ids=tokens,
            position_ids=rows.position[:, None] + slot[:count],
            attention_mask={"full_attention": mask, "linear_attention": None},
            cache=rows.cache,
            use_cache=True,
        )
        rows.position = rows.position + count
        return step


def _joined(parts: list[_Rows]) -> _Rows:
    """A copy, since a pass changes recurrent states in place."""
    slots, cache = max(part.visible.shape[1] for part in parts), copy(parts[0].cache)
    cache.layers = []
    for layers in zip(*(part.cache.layers for part in parts), strict=True):
        cache.layers.append(joined := deepcopy(layers[0]))
        for name in {"keys", "values"} & vars(joined).keys():
            own = [getattr(layer, name) for layer in layers]
            setattr(joined, name, torch.cat([pad(x, (0, 0, slots - x.shape[2], 0)) for x in own]))
        for name in {"conv_states", "recurrent_states"} & vars(joined).keys():
            getattr(joined, name)[0] = torch.cat([getattr(layer, name)[0] for layer in layers])
    visible = [pad(part.visible, (slots - part.visible.shape[1], 0)) for part in parts]
    return _Rows(cache, torch.cat(visible), torch.cat([part.position for part in parts]))
