"""Two speed-ups for bfloat16 on an x86 CPU, each worth about a tenth of a SmolVLM job."""

import ctypes
import mmap
import sys
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

BY_HEAD = "vlmcal_by_head"
USUAL_ROWS = 64
MADV_PAGEOUT = 21


def tune(network: Any) -> None:
    suits = network.device.type == "cpu" and network.dtype == torch.bfloat16
    if not (suits and sys.platform == "linux" and torch.cpu.get_capabilities().get("avx512_bf16")):
        return
    embeddings = network.get_input_embeddings().weight
    for layer in network.modules():
        if type(layer) is torch.nn.Linear and layer.weight is not embeddings:
            _pack(layer)
    if network.config.model_type == "idefics3":
        AttentionInterface.register(BY_HEAD, _by_head)
        AttentionMaskInterface.register(BY_HEAD, sdpa_mask)
        network.set_attn_implementation({"vision_config": BY_HEAD})


def _pack(layer: torch.nn.Linear) -> None:
    """oneDNN rearranges a weight for every product, which is half the time of a decoding step."""
    weight = layer.weight.data
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    layer.forward = partial(_linear, packed, layer.bias)  # type: ignore[method-assign]
    layer.weight.data = weight.new_empty(0)
    # The original is mapped from its file, and would count as memory in use. This loses no data.
    start = weight.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE
    ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(weight.nbytes), MADV_PAGEOUT)


def _linear(packed: Tensor, bias: Tensor | None, given: Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(given, packed, bias, "none", [], "")


def _by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **named: Any
) -> Any:
    """As transformers' eager attention computes it, but one head's scores fit in the cache."""
    if mask is not None:
        return sdpa_attention_forward(module, query, key, value, mask, **named)
    images = [
        torch.stack([(q @ k.T).softmax(dim=-1) @ v for q, k, v in zip(*heads, strict=True)], dim=1)
        for heads in zip(query * named["scaling"], key, value, strict=True)
    ]
    return torch.stack(images), None
