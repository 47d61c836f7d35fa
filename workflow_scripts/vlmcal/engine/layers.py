"""A decoder layer of Llama's kind in about half the operations, for the forest's passes.

A GPU finishes a decoding step sooner than Python can issue it, so each operation counts. Every
value is rounded where transformers rounds it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm

from vlmcal.engine.attention import TreeAttention, handler

# The layers that tests hold equal to transformers' own, and where each keeps its sliding window.
WINDOWS: dict[str, Callable[[Any], int | None]] = {
    "LlamaDecoderLayer": lambda _: None,
    "MistralDecoderLayer": lambda attention: attention.config.sliding_window,
    "Qwen2DecoderLayer": lambda attention: attention.sliding_window,
    "Qwen3VLTextDecoderLayer": lambda _: None,
}


def install(network: Any) -> None:
    """Outside a pass over trees, each layer computes exactly what it did before."""
    for layer in network.get_decoder().layers:
        if type(layer).__name__ in WINDOWS:
            layer.forward = LeanLayer(layer)


class LeanLayer:
    def __init__(self, layer: Any) -> None:
        own = layer.forward
        self._own: Callable[..., Tensor] = own._own if isinstance(own, LeanLayer) else own
        attention, mlp = layer.self_attn, layer.mlp
        self._attention, self._window = attention, WINDOWS[type(layer).__name__](attention)
        self._size, self._heads = attention.head_dim, attention.config.num_attention_heads
        self._query, self._key, self._value, self._output = (
            _bare(getattr(attention, f"{name}_proj")) for name in "qkvo"
        )
        self._gate, self._up, self._down, self._activation = map(
            _bare, (mlp.gate_proj, mlp.up_proj, mlp.down_proj, mlp.act_fn)
        )
        self._before_attention = layer.input_layernorm.weight
        self._before_mlp = layer.post_attention_layernorm.weight
        self._epsilon = layer.input_layernorm.variance_epsilon
        self._by_head = None  # the weights with which queries and then keys are normalised
        if hasattr(attention, "q_norm"):
            queries = attention.q_norm.weight.detach().expand(self._heads, -1)
            keys = attention.k_norm.weight.detach().expand(attention.config.num_key_value_heads, -1)
            self._by_head = torch.cat([queries, keys])

    def __call__(self, hidden: Tensor, *given: Any, **named: Any) -> Tensor:
        trees = handler.get()
        if not isinstance(trees, TreeAttention):
            return self._own(hidden, *given, **named)
        device, by_head = self._before_attention.device, (hidden.shape[1], -1, self._size)
        if hidden.device != device:
            hidden = hidden.to(device)
        if (angles := trees.shared.get(device)) is None:
            cos, sin = named["position_embeddings"]
            angles = trees.shared[device] = _angles(cos, sin, device)

        normed = self._normed(hidden, self._before_attention)
        both = torch.cat([self._query(normed), self._key(normed)], dim=2).view(by_head)
        if self._by_head is not None:
            both = self._normed(both, self._by_head)
        both = both.roll(self._size // 2, 2).mul_(angles[1]).add_(both.mul_(angles[0]))
        key, value = both[:, self._heads :], self._value(normed).view(by_head)
        attended = trees.attend(
            self._attention, both, key, value, self._heads, self._attention.scaling, self._window
        )
        hidden = self._output(attended).add_(hidden)

        normed = self._normed(hidden, self._before_mlp)
        return self._down(self._activation(self._gate(normed)).mul_(self._up(normed))).add_(hidden)

    def _normed(self, values: Tensor, weights: Tensor) -> Tensor:
        return rms_norm(values, values.shape[-1:], eps=self._epsilon).mul_(weights)


def _angles(cos: Tensor, sin: Tensor, device: torch.device) -> tuple[Tensor, Tensor]:
    """The sine takes the sign that a rotation gives to the half that comes first."""
    first, second = sin.chunk(2, dim=2)
    return cos[0, :, None].to(device), torch.cat([-first, second], dim=2)[0, :, None].to(device)


def _bare(module: Any) -> Callable[[Tensor], Tensor]:
    """Its computation, without the hook by which accelerate moves inputs between GPUs."""
    forward: Callable[[Tensor], Tensor] = getattr(module, "_old_forward", module.forward)
    return forward
