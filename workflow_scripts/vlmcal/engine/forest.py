"""The fast path: all prompts and draws about a view as one tree of tokens, and many views at once.

Each image is encoded once. Every later token joins its view's tree, with its true position and a
mask that shows it only its ancestors. So a shared prefix is computed and stored once, and forking
a row copies nothing.
"""

from collections import defaultdict

import torch
from torch import Tensor
from torch.nn.functional import pad

from vlmcal.engine import attention
from vlmcal.engine.model import Step, VisionLanguageModel
from vlmcal.engine.paths import Prompt
from vlmcal.engine.runner import PreparedView
from vlmcal.engine.trunks import Trunk, after_image, next_positions

SPARE_SLOTS = 64


class Forest:
    name, takes_many = "forest", True

    def __init__(self, model: VisionLanguageModel) -> None:
        self._model = model
        attention.install(model.network)
        self._layers: attention.Layers = {}
        none = torch.zeros(0, dtype=torch.long)
        self._used, self._shift = none, none  # by tree: slots filled; position less depth
        self._depth = none  # by tree and slot: the token's place in its own sequence
        self._tree, self._visible = none, none  # by row: its tree; the slots that it sees
        self.prompt_tokens: list[list[int]] = []

    def start(self, prompts: list[Prompt]) -> Step:
        self._layers = {}
        prepared_views = list(dict.fromkeys(prepared for prepared, _ in prompts))
        self._encode([prepared for prepared in prepared_views if prepared.trunk is None])
        branches = [after_image(self._model, text) for _, text in prompts]
        self.prompt_tokens = [
            prepared.trunk.tokens + branch
            for (prepared, _), branch in zip(prompts, branches, strict=True)
        ]

        # Node i is the end of tree i's trunk. The rest are found by their parent and token.
        nodes: dict[tuple[int, int], int] = {}
        tree, leaves = list(range(len(prepared_views))), []
        for (prepared, _), branch in zip(prompts, branches, strict=True):
            node = prepared_views.index(prepared)
            for token in branch:
                if (node, token) not in nodes:
                    nodes[node, token] = len(tree)
                    tree.append(tree[node])
                node = nodes[node, token]
            leaves.append(node - len(prepared_views))
        new = torch.tensor(tree[len(prepared_views) :])
        self._plant([prepared.trunk for prepared in prepared_views], new.bincount())

        rank, slot = self._allot(new)
        visible = torch.zeros(len(tree), self._depth.shape[1], dtype=torch.bool)
        visible[: len(prepared_views)] = torch.arange(visible.shape[1]) < self._used[:, None]
        rows = visible.numpy()  # far quicker than torch, one row at a time
        for ((parent, _), node), own in zip(nodes.items(), slot.tolist(), strict=True):
            rows[node] = rows[parent]
            rows[node, own] = True
        tokens = [token for _, token in nodes]
        return self._append(tokens, new, rank, slot, visible[len(prepared_views) :], leaves)

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        self._tree, self._visible = self._tree[parents], self._visible[parents]
        growth = self._tree.bincount(minlength=len(self._used))
        full = (self._used + growth).max() > self._depth.shape[1]
        if full or 2 * growth.count_nonzero() <= len(growth):
            self._prune(int(growth.max()))
        rank, slot = self._allot(self._tree)
        self._visible[torch.arange(len(tokens)), slot] = True
        return self._append(tokens, self._tree, rank, slot, self._visible, [*range(len(tokens))])

    def _encode(self, prepared_views: list[PreparedView]) -> None:
        """Views whose inputs have the same shapes share a pass, and so need no padding."""
        alike = defaultdict(list)
        for prepared in prepared_views:
            alike[tuple(x.shape for x in prepared.inputs.values())].append(prepared)
        size = self._model.images_per_pass
        for batch in (g[i : i + size] for g in alike.values() for i in range(0, len(g), size)):
            inputs = {name: torch.cat([s.inputs[name] for s in batch]) for name in batch[0].inputs}
            layers: attention.Layers = {}
            with attention.handled_by(attention.recording(layers)):
                self._model.forward(**inputs, use_cache=False)
            positions = next_positions(self._model, inputs["input_ids"])
            for i, prepared in enumerate(batch):
                state = {module: (keys[i], values[i]) for module, (keys, values) in layers.items()}
                prepared.trunk = Trunk(inputs["input_ids"][i].tolist(), positions[i], state)

    def _plant(self, trunks: list[Trunk], growth: Tensor) -> None:
        self._used = torch.tensor([len(trunk.tokens) for trunk in trunks])
        self._shift = torch.tensor([trunk.position for trunk in trunks]) - self._used
        slots = int((self._used + growth).max()) + SPARE_SLOTS
        self._depth = torch.arange(slots).repeat(len(trunks), 1)
        for module in trunks[0].state:
            keys, values = (
                torch.stack([pad(x, (0, 0, 0, slots - x.shape[1])) for x in side])
                for side in zip(*(trunk.state[module] for trunk in trunks), strict=True)
            )
            self._layers[module] = (keys, values)

    def _allot(self, tree: Tensor) -> tuple[Tensor, Tensor]:
        """Each new token's rank among those of its tree, and its slot."""
        rank = (torch.nn.functional.one_hot(tree).cumsum(dim=0) - 1)[torch.arange(len(tree)), tree]
        return rank, self._used[tree] + rank

    def _append(
        self,
        tokens: list[int],
        tree: Tensor,
        rank: Tensor,
        slot: Tensor,
        visible: Tensor,
        rows: list[int],
    ) -> Step:
        self._used = self._used + tree.bincount(minlength=len(self._used))
        depth, length = visible.sum(dim=1) - 1, int(self._used.max())
        self._depth[tree, slot] = depth
        seen = torch.zeros(len(self._used), int(rank.max()) + 1, length, dtype=torch.bool)
        seen[tree, rank] = visible[:, :length]

        def distance() -> Tensor:
            own = torch.zeros(seen.shape[:2], dtype=torch.long).index_put((tree, rank), depth)
            return own[:, :, None] - self._depth[:, None, :length]

        handler = attention.TreeAttention(tree, rank, slot, seen, distance, self._layers)
        kept = self._model.tensor(rows)
        with attention.handled_by(handler):
            step, _ = self._model.forward(
                lambda hidden: hidden[0, kept.to(hidden.device)],
                input_ids=torch.tensor([tokens]),
                position_ids=(depth + self._shift[tree])[None],
                attention_mask=torch.zeros(1, 1, 1, 1),  # any such mask spares the model its own
                use_cache=False,
            )
        self._tree, self._visible = tree[rows], visible[rows]
        return step

    def _prune(self, growth: int) -> None:
        """Keep only the trees and slots that some row still sees, and make room for more."""
        alive, self._tree = self._tree.unique(return_inverse=True)
        needed = torch.zeros(len(alive), self._visible.shape[1])
        needed = needed.index_add(0, self._tree, self._visible.float()) > 0
        self._used, self._shift = needed.sum(dim=1), self._shift[alive]
        most = int(self._used.max())
        order = needed.logical_not().byte().argsort(dim=1, stable=True)[:, :most]
        order = pad(order, (0, max(SPARE_SLOTS, 8 * growth, most // 4)))
        filled = torch.arange(order.shape[1]) < self._used[:, None]
        self._visible = self._visible.gather(1, order[self._tree]) & filled[self._tree]
        self._depth = self._depth[alive].gather(1, order)
        for module, (keys, values) in self._layers.items():
            trees, slots = alive[:, None].to(keys.device), order.to(keys.device)
            keys, values = (x[trees, :, slots].transpose(1, 2).contiguous() for x in (keys, values))
            self._layers[module] = (keys, values)
