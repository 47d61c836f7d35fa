"""The fast path: all prompts and draws about a view as one tree of tokens, and many views at once.

Each image is encoded once. Every later token joins its view's tree, with its true position and a
mask that shows it only its ancestors. So a shared prefix is computed and stored once, and forking
a row copies no keys or values.

The masks stay on the device. The host keeps a few numbers for each row, and sends them in one
transfer for each pass.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vlmcal.engine import attention, layers
from vlmcal.engine.attention import Block
from vlmcal.engine.model import Step, VisionLanguageModel
from vlmcal.engine.paths import Prompt
from vlmcal.engine.runner import PreparedView
from vlmcal.engine.trunks import Trunk, after_image, next_positions

SPARE_SLOTS = 64
SPARE_STEPS = 8
ALIGNMENT = 16  # CUDA's attention copies a mask, at every layer, unless this divides its strides
Ints = NDArray[np.int64]


def capacity_for(used: Any, growth: Any) -> Any:
    """The slots to give a tree that has filled `used`, and fills `growth` more at each step."""
    return _aligned(used + np.maximum(np.maximum(SPARE_SLOTS, used // 8), SPARE_STEPS * growth))


def is_padded(device: str) -> bool:
    """A GPU attends to all trees in one call. A CPU would pay more for padding than for calls."""
    return device != "cpu"


class Forest:
    name, takes_many = "forest", True

    def __init__(self, model: VisionLanguageModel) -> None:
        self._model, self._padded = model, is_padded(model.device)
        attention.install(model.network)
        layers.install(model.network)
        self._no_mask = model.tensor(torch.zeros(1, 1, 1, 1))  # any 4D mask spares the model's own
        self.prompt_tokens: list[list[int]] = []
        self.clear()

    def clear(self) -> None:
        self._layers: attention.Layers = {}
        # A trunk is moved into the forest, and its view has none until it is handed back.
        self._planted: list[tuple[PreparedView, Trunk]] = []
        none = np.zeros(0, dtype=np.int64)
        self._used = self._capacity = self._shift = none  # by tree; position is depth plus shift
        self._tree = self._depth = none  # by row; depth is a token's place in its own sequence
        self._visible = torch.zeros(0)  # by row: the slots of its tree that it sees
        self._depths = torch.zeros(0)  # by tree and slot

    @torch.inference_mode()
    def finish(self) -> None:
        self._keep_only(np.zeros(0, dtype=np.int64), None)
        self.clear()

    def start(self, prompts: list[Prompt]) -> Step:
        self.finish()
        trees = {view: i for i, view in enumerate(dict.fromkeys(view for view, _ in prompts))}
        self._encode([prepared for prepared in trees if prepared.trunk is None])
        branches = [(trees[view], after_image(self._model, text)) for view, text in prompts]
        trunks = [prepared.trunk for prepared in trees]
        self.prompt_tokens = [trunks[tree].tokens + branch for tree, branch in branches]

        tokens, tree, depth, descendants, leaves = _merged(branches)
        self._plant(list(trees), np.bincount(tree))
        depth += self._used[tree]
        slot = self._used[tree] + _ranks(tree)
        # Tokens lie in depth-first order, so each is seen by a run of slots that starts at its own.
        last = np.full(self._depths.shape, self._depths.shape[1])
        last[tree, slot] = slot + descendants
        sent_tree, own, sent_last, rows = self._model.send(tree, slot[:, None], last, leaves)
        self._visible = sent_last.int()[sent_tree] >= own
        self._visible &= torch.arange(last.shape[1], device=own.device) <= own
        step = self._append(tokens, tree, depth, np.arange(len(tree)), rows)
        self._tree, self._depth, self._visible = tree[leaves], depth[leaves], self._visible[rows]
        return step

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        rows = np.array(parents)
        self._tree, self._depth = self._tree[rows], self._depth[rows] + 1
        growth = np.bincount(self._tree, minlength=len(self._used))
        is_sparse = self._padded and 2 * np.count_nonzero(growth) <= len(growth)
        if is_sparse or (self._used + growth > self._capacity).any():
            self._prune(rows, growth)
            rows = np.arange(len(rows))
        return self._append(np.array(tokens), self._tree, self._depth, rows)

    def _encode(self, prepared_views: list[PreparedView]) -> None:
        """Views whose inputs have the same shapes share a pass, and so need no padding."""
        alike = defaultdict(list)
        for prepared in prepared_views:
            alike[tuple(x.shape for x in prepared.inputs.values())].append(prepared)
        for group in alike.values():
            size = self._model.images_in_a_pass(group[0].inputs["input_ids"].shape[1])
            for first in range(0, len(group), size):
                self._encode_together(group[first : first + size])

    def _encode_together(self, batch: list[PreparedView]) -> None:
        inputs = {name: torch.cat([s.inputs[name] for s in batch]) for name in batch[0].inputs}
        recorded: attention.Layers = {}
        with attention.handled_by(attention.recording(recorded)):
            self._model.forward(**inputs, use_cache=False)
        positions = next_positions(self._model, inputs["input_ids"])
        for i, prepared in enumerate(batch):
            state = {module: (keys[i], values[i]) for module, (keys, values) in recorded.items()}
            prepared.trunk = Trunk(inputs["input_ids"][i].tolist(), positions[i], state)

    def _plant(self, prepared_views: list[PreparedView], new: Ints) -> None:
        """Each layer of the trunks is freed as soon as it is copied."""
        self._planted = [(prepared, prepared.trunk) for prepared in prepared_views]
        trunks = [trunk for _, trunk in self._planted]
        for prepared in prepared_views:
            prepared.trunk = None
        self._used = np.array([len(trunk.tokens) for trunk in trunks])
        self._shift = np.array([trunk.position for trunk in trunks]) - self._used
        self._capacity = self._capacities(self._used + new, 0)
        depths = torch.arange(self._capacity.max(), dtype=torch.int32, device=self._no_mask.device)
        self._depths = depths.repeat(len(trunks), 1)
        spare = (self._capacity - self._used).tolist()
        for module in list(trunks[0].state):
            keys, values = zip(*(trunk.state.pop(module) for trunk in trunks), strict=True)
            self._layers[module] = (_in_line(keys, spare), _in_line(values, spare))

    def _capacities(self, used: Ints, growth: Ints | int) -> Ints:
        own: Ints = capacity_for(used, growth)
        return np.full_like(own, own.max()) if self._padded else own

    def _append(
        self, tokens: Ints, tree: Ints, depth: Ints, parents: Ints, kept: Tensor | None = None
    ) -> Step:
        """Each token sees itself, and what its row among `parents` saw."""
        rank, growth = _ranks(tree), np.bincount(tree, minlength=len(self._used))
        slot, self._used = self._used[tree] + rank, self._used + growth
        blocks, first_places = self._blocks(growth)
        places = first_places[tree] + rank
        by_place = np.zeros(sum(block.trees * block.width for block in blocks), dtype=np.int64)
        by_place[places] = np.arange(len(tree))
        inputs = tokens[None], (depth + self._shift[tree])[None]
        layout = _starts(self._capacity)[tree] + slot, places, by_place
        input_ids, positions, *sent = self._model.send(*inputs, *layout, parents, tree, slot, depth)
        sent_slots, sent_places, sent_tokens, sent_parents, sent_tree, sent_slot, sent_depth = sent

        self._visible = self._visible.index_select(0, sent_parents)
        self._visible.scatter_(1, sent_slot[:, None], True)
        self._depths.index_put_((sent_tree, sent_slot), sent_depth.int())
        length = _aligned(max(block.length for block in blocks))

        @cache
        def visible(window: int | None) -> Tensor:
            seen = self._visible[:, :length]
            if window is None or depth.max() < window:
                return seen
            return seen & (self._depths[sent_tree, :length] > (sent_depth.int() - window)[:, None])

        handler = attention.TreeAttention(
            self._layers, blocks, sent_slots, sent_places, sent_tokens, visible
        )
        with attention.handled_by(handler):
            return self._model.forward(
                lambda hidden: hidden[0] if kept is None else hidden[0, kept.to(hidden.device)],
                input_ids=input_ids,
                position_ids=positions,
                attention_mask=self._no_mask,
                use_cache=False,
            )[0]

    def _blocks(self, growth: Ints) -> tuple[list[Block], Ints]:
        """The calls of the attention kernel, and each tree's first place among their queries."""
        if self._padded:
            width, length = int(growth.max()), int(_aligned(self._used[growth > 0].max()))
            whole = Block(len(growth), 0, int(self._capacity[0]), length, 0, width)
            return [whole], width * np.arange(len(growth))
        own = [_starts(self._capacity), self._capacity, self._used, _starts(growth), growth]
        return [Block(1, *tree) for tree in np.array(own).T[growth > 0].tolist()], _starts(growth)

    def _prune(self, parents: Ints, growth: Ints) -> None:
        """Keep only the trees and slots that some row still sees, and make room for more."""
        alive, self._tree = np.unique(self._tree, return_inverse=True)
        sent_parents, tree = self._model.send(parents, self._tree)
        self._visible = self._visible.index_select(0, sent_parents)
        counts = torch.zeros(len(alive), self._visible.shape[1], device=tree.device)
        needed = (counts.index_add_(0, tree, self._visible.float()) > 0).cpu().numpy()

        used = needed.sum(axis=1)
        capacity = self._capacities(used, growth[alive])
        order = np.zeros((len(alive), capacity.max()), dtype=np.int64)
        slots = np.arange(order.shape[1])
        order[slots < used[:, None]] = needed.nonzero()[1]
        among_all = (_starts(self._capacity)[alive, None] + order)[slots < capacity[:, None]]
        sent_alive, sent_order, sent_used, kept = self._model.send(alive, order, used, among_all)
        self._keep_only(alive, kept)
        self._used, self._capacity, self._shift = used, capacity, self._shift[alive]
        self._depths = self._depths[sent_alive].gather(1, sent_order)
        self._visible = self._visible.gather(1, sent_order[tree])
        self._visible &= torch.arange(len(slots), device=tree.device) < sent_used[tree, None]

    def _keep_only(self, trees: Ints, slots: Tensor | None) -> None:
        """The other trees' trunks go back to their views. Only one layer is ever held twice."""
        starts = _starts(self._capacity).tolist()
        leaving = [
            (prepared, replace(trunk, state={}), slice(start, start + len(trunk.tokens)))
            for i, ((prepared, trunk), start) in enumerate(zip(self._planted, starts, strict=True))
            if i not in trees
        ]
        for module in list(self._layers):
            keys, values = self._layers.pop(module)
            for _, trunk, own in leaving:
                trunk.state[module] = (keys[own].clone(), values[own].clone())
            if slots is not None:
                slots = slots.to(keys.device)
                self._layers[module] = (keys.index_select(0, slots), values.index_select(0, slots))
        for prepared, trunk, _ in leaving:
            prepared.trunk = trunk
        self._planted = [self._planted[tree] for tree in trees]


def _merged(branches: list[tuple[int, list[int]]]) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """Merge the branches of each tree where they begin alike, in depth-first order.

    This gives each node's token, tree, depth beyond the trunk and number of descendants, and then
    the node at which each branch ends.
    """
    nodes: list[tuple[int, int, int]] = []
    path: list[int] = []
    last = np.zeros(sum(len(branch) for _, branch in branches), dtype=np.int64)
    leaves = np.zeros(len(branches), dtype=np.int64)
    for row in sorted(range(len(branches)), key=branches.__getitem__):
        tree, branch = branches[row]
        own = [(token, tree, depth) for depth, token in enumerate(branch)]
        alike = (nodes[node] == one for node, one in zip(path, own, strict=False))
        shared = sum(takewhile(bool, alike))
        path[shared:] = range(len(nodes), len(nodes) + len(own) - shared)
        nodes += own[shared:]
        last[path], leaves[row] = len(nodes) - 1, path[-1]
    tokens, trees, depths = np.array(nodes).T
    return tokens, trees, depths, last[: len(nodes)] - np.arange(len(nodes)), leaves


def _ranks(tree: Ints) -> Ints:
    """Each token's rank among those of its tree."""
    ranks: Ints = tree.argsort(stable=True).argsort() - _starts(np.bincount(tree))[tree]
    return ranks


def _starts(sizes: Ints) -> Ints:
    starts: Ints = sizes.cumsum() - sizes
    return starts


def _aligned(slots: Any) -> Any:
    return -(-slots // ALIGNMENT) * ALIGNMENT


def _in_line(parts: Sequence[Tensor], spare: list[int]) -> Tensor:
    """One after another, each followed by its spare slots."""
    zeros = parts[0].new_zeros(max(spare), *parts[0].shape[1:])
    pairs = ((part, zeros[:count]) for part, count in zip(parts, spare, strict=True))
    return torch.cat([piece for pair in pairs for piece in pair]).contiguous()
