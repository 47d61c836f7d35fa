"""Attention over trees of tokens, in place of transformers' own cache.

A pass carries the new tokens of all trees as one unpadded sequence, so the layers around the
attention waste nothing. Here they are sorted into one row for each tree, and see only their own
ancestors. A tree's keys and values are stored once, however many rows branch from them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "vlmcal"
Layers = dict[torch.nn.Module, tuple[Tensor, Tensor]]  # keys, values: tree, head, slot, channel
_handler: ContextVar[Callable[..., Any]] = ContextVar("attention", default=sdpa_attention_forward)


def install(network: Any) -> None:
    """Outside `handled_by`, the language model computes exactly what it did before."""
    AttentionInterface.register(NAME, lambda *given, **named: _handler.get()(*given, **named))
    AttentionMaskInterface.register(NAME, sdpa_mask)
    network.set_attn_implementation({"text_config": NAME})


@contextmanager
def handled_by(handler: Callable[..., Any]) -> Iterator[None]:
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


def recording(layers: Layers) -> Callable[..., Any]:
    """The model's own attention, under its own masks, which leaves its keys and values behind."""

    def attend(
        module: Any, query: Tensor, key: Tensor, value: Tensor, *given: Any, **named: Any
    ) -> Any:
        layers[module] = (key, value)
        return sdpa_attention_forward(module, query, key, value, *given, **named)

    return attend


@dataclass
class TreeAttention:
    """One pass. The first three tensors have an entry for each new token."""

    tree: Tensor
    rank: Tensor  # among its tree's new tokens
    slot: Tensor
    visible: Tensor  # tree, rank, slot
    distance: Callable[[], Tensor]  # the same shape, in tokens along the row's own sequence
    layers: Layers
    _placed: dict[tuple[Any, ...], list[Tensor]] = field(default_factory=dict)

    def __call__(
        self, module: Any, query: Tensor, key: Tensor, value: Tensor, _: Any, **named: Any
    ) -> tuple[Tensor, None]:
        keys, values = self.layers[module]
        (trees, heads, *_), count = keys.shape, query.shape[2]
        groups, (_, width, length) = query.shape[1] // heads, self.visible.shape
        tree, rank, slot, mask = self._on(query, groups, named.get("sliding_window"))
        keys[tree, :, slot], values[tree, :, slot] = (
            key[0].transpose(0, 1),
            value[0].transpose(0, 1),
        )

        # Query heads that share a key head stand in line as if they were further tokens.
        queries = query.new_zeros(trees, heads, width, groups, query.shape[3])
        queries[tree, :, rank] = query[0].transpose(0, 1).unflatten(1, (heads, groups))
        attended = scaled_dot_product_attention(
            queries.flatten(2, 3),
            keys[:, :, :length],
            values[:, :, :length],
            mask,
            scale=named.get("scaling"),
        )
        own = attended.unflatten(2, (width, groups))[tree, :, rank]
        return own.reshape(1, count, heads * groups, -1), None

    def _on(self, query: Tensor, groups: int, window: int | None) -> list[Tensor]:
        """The indices and the mask, moved once to each device that holds a layer."""
        key = (query.device, groups, window)
        if key not in self._placed:
            visible = self.visible if window is None else self.visible & (self.distance() < window)
            visible = visible.to(query.device)
            mask = query.new_zeros(visible.shape).masked_fill(
                ~visible, torch.finfo(query.dtype).min
            )
            indices = [x.to(query.device) for x in (self.tree, self.rank, self.slot)]
            self._placed[key] = [*indices, mask.repeat_interleave(groups, dim=1)[:, None]]
        return self._placed[key]
