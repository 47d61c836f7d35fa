"""Attention over trees of tokens, in place of transformers' own cache.

A pass carries the new tokens of all trees as one unpadded sequence, so the layers around the
attention waste nothing. Here they are sorted by tree, and see only their own ancestors. A tree's
keys and values are stored once, however many rows branch from them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "vlmcal"
Layers = dict[torch.nn.Module, tuple[Tensor, Tensor]]  # keys, values: slot, head, channel
handler: ContextVar[Callable[..., Any]] = ContextVar("attention", default=sdpa_attention_forward)


def install(network: Any) -> None:
    """Outside `handled_by`, the language model computes exactly what it did before."""
    AttentionInterface.register(NAME, lambda *given, **named: handler.get()(*given, **named))
    AttentionMaskInterface.register(NAME, sdpa_mask)
    network.set_attn_implementation({"text_config": NAME})


@contextmanager
def handled_by(attend: Callable[..., Any]) -> Iterator[None]:
    token = handler.set(attend)
    try:
        yield
    finally:
        handler.reset(token)


def recording(layers: Layers) -> Callable[..., Any]:
    """The model's own attention, under its own masks, which leaves its keys and values behind."""

    def attend(
        module: Any, query: Tensor, key: Tensor, value: Tensor, *given: Any, **named: Any
    ) -> Any:
        layers[module] = (key.transpose(1, 2), value.transpose(1, 2))
        return sdpa_attention_forward(module, query, key, value, *given, **named)

    return attend


class Block(NamedTuple):
    """Neighbouring trees that share one call of the attention kernel."""

    trees: int
    first_slot: int  # among the slots of all trees
    capacity: int  # the slots that each tree has
    length: int  # the slots that are read of each
    first_place: int
    width: int  # the places that each tree has for its queries


class _Plan(NamedTuple):
    """What all layers of one shape on one device share in a pass."""

    slots: Tensor
    to_places: Tensor
    from_places: Tensor
    masks: list[Tensor]  # by block


@dataclass
class TreeAttention:
    """One pass. Each new token has a place in a block, and spare places repeat some token."""

    layers: Layers
    blocks: list[Block]
    slots: Tensor  # by token, among the slots of all trees
    places: Tensor  # by token
    tokens: Tensor  # by place
    visible: Callable[[int | None], Tensor]  # by token and slot of its tree, within a window
    shared: dict[Any, Any] = field(default_factory=dict)  # whatever is the same for many layers

    def __call__(
        self, module: Any, query: Tensor, key: Tensor, value: Tensor, _: Any, **named: Any
    ) -> tuple[Tensor, None]:
        """As transformers calls it, with heads before tokens."""
        query, key, value = (x[0].transpose(0, 1) for x in (query, key, value))
        scale, window = named.get("scaling"), named.get("sliding_window")
        return self.attend(module, query, key, value, query.shape[1], scale, window), None

    def attend(
        self,
        module: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        query_heads: int,
        scale: float | None,
        window: int | None,
    ) -> Tensor:
        """The tensors are by token, head and channel. Any further heads of `query` are ignored."""
        keys, values = self.layers[module]
        _, heads, size = keys.shape
        groups = query_heads // heads
        shape = (query.device, query.shape[1], heads, groups, window)
        if (plan := self.shared.get(shape)) is None:
            plan = self.shared[shape] = self._plan(query, heads, groups, window)
        keys.index_copy_(0, plan.slots, key)
        values.index_copy_(0, plan.slots, value)

        # Query heads that share a key head stand in line as if they were further tokens.
        queries = query.reshape(-1, size).index_select(0, plan.to_places)
        attended, row = [], heads * size
        for block, mask in zip(self.blocks, plan.masks, strict=True):
            lines, first = block.width * groups, block.first_place * groups
            asked = (block.trees, heads, lines, size), (lines * row, size, row, 1), first * row
            strides = (block.capacity * row, size, row, 1)
            held = (block.trees, heads, block.length, size), strides, block.first_slot * row
            own = scaled_dot_product_attention(
                queries.as_strided(*asked),
                keys.as_strided(*held),
                values.as_strided(*held),
                mask,
                scale=scale,
            )
            attended.append(own.transpose(1, 2).reshape(-1, size))
        whole = attended[0] if len(attended) == 1 else torch.cat(attended)
        return whole.index_select(0, plan.from_places).view(1, -1, query_heads * size)

    def _plan(self, query: Tensor, heads: int, groups: int, window: int | None) -> _Plan:
        device = query.device
        visible = self.visible(window).index_select(0, self.tokens).to(device)
        shown = query.new_zeros(1, groups, 1)
        mask = torch.where(visible[:, None], shown, torch.finfo(query.dtype).min)
        masks = [
            mask[first : first + trees * width, :, :length].view(trees, 1, width * groups, length)
            for trees, _, _, length, first, width in self.blocks
        ]
        slots, places, tokens = (x.to(device) for x in (self.slots, self.places, self.tokens))
        head = torch.arange(heads * groups, device=device)
        to_places = tokens[:, None, None] * query.shape[1] + head.view(heads, groups).T
        from_places = places[:, None, None] * len(head) + head.view(groups, heads).T
        return _Plan(slots, to_places.flatten(), from_places.flatten(), masks)
