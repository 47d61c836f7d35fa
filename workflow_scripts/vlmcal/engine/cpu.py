"""Speed-ups for x86 CPUs. Each is used only on the kind of processor where it was measured."""

import ctypes
import math
import mmap
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUTanh
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

BY_HEAD = "vlmcal_by_head"
USUAL_ROWS = 64
MADV_PAGEOUT = 21
HALF_EXPONENT = 15  # float16 holds numbers up to just under twice 2 ** 15
MOST_THREADS = 4  # in FBGEMM each thread rearranges the whole input, so many would gain less
LAYERS_AT_ONCE = 16  # held both packed and unpacked
GELU_SLOPE, GELU_CUBIC = 2 * math.sqrt(2 / math.pi), 0.044715


def tune(network: Any) -> None:
    """Tune a vision-language model in place."""
    if _runs_in(network, torch.bfloat16) and torch.cpu.get_capabilities().get("avx512_bf16"):
        tune_bfloat16(network)
    elif is_float32_on_amd_avx2(network):
        tune_float32(network)


def is_float32_on_amd_avx2(network: Any) -> bool:
    if not _runs_in(network, torch.float32):
        return False
    has = torch.cpu.get_capabilities()
    return bool("AMD" in has.get("cpu_name", "") and has.get("avx2") and not has.get("avx512_f"))


def pack_float32(network: Any, *parts: torch.nn.Module) -> bool:
    """Make these parts quick at a few rows. Return whether all their linear layers now are."""
    has_fbgemm = torch.backends.quantized.engine in ("x86", "fbgemm")
    if not has_fbgemm or torch.get_num_threads() > MOST_THREADS:
        return False
    layers, packed = _linear_layers(network, *parts), list[bool]()
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for first in range(0, len(layers), LAYERS_AT_ONCE):
            packed += pool.map(_pack_without_loss, layers[first : first + LAYERS_AT_ONCE])
            _return_freed_memory()
    return all(packed)


def tune_float32(network: Any) -> None:
    """The weights keep their values, and every product and sum stays in float32."""
    # A vision encoder gains nothing from packing: it multiplies so many rows that memory keeps up.
    pack_float32(network, network.get_decoder(), network.get_output_embeddings())
    for layer in network.modules():
        if type(layer) is GELUTanh:
            layer.forward = _gelu_tanh  # type: ignore[method-assign, assignment]
    if network.config.model_type == "idefics3":
        # The patches come transposed. Each residual sum would inherit that, and each norm undo it.
        patches = network.model.vision_model.embeddings
        patches.register_forward_hook(lambda _layer, _given, output: output.contiguous())


def tune_bfloat16(network: Any) -> None:
    for layer in _linear_layers(network, network):
        _pack(layer)
    if network.config.model_type == "idefics3":
        AttentionInterface.register(BY_HEAD, _by_head)
        AttentionMaskInterface.register(BY_HEAD, sdpa_mask)
        network.set_attn_implementation({"vision_config": BY_HEAD})


def _runs_in(network: Any, dtype: torch.dtype) -> bool:
    return bool(sys.platform == "linux" and network.device.type == "cpu" and network.dtype == dtype)


def _linear_layers(network: Any, *parts: torch.nn.Module) -> list[torch.nn.Linear]:
    """The layers of these parts, except one that shares its weights with the embeddings."""
    embeddings = network.get_input_embeddings().weight
    layers = dict.fromkeys(layer for part in parts for layer in part.modules())
    return [x for x in layers if type(x) is torch.nn.Linear and x.weight is not embeddings]


def _pack_without_loss(layer: torch.nn.Linear) -> bool:
    """A decoding step waits for memory, and a checkpoint's 16-bit weights need only half of it.

    FBGEMM widens float16 weights as it multiplies. A power of two moves bfloat16 values into the
    range where float16 holds them exactly. If one weight would change, the layer is left alone.
    """
    weight = layer.weight.data
    largest = float(torch.stack(weight.aminmax()).abs().max())
    if not 2.0**-HALF_EXPONENT < largest < 2.0**HALF_EXPONENT:  # or scaling itself might lose bits
        return False
    scale = 2.0 ** (HALF_EXPONENT - math.frexp(largest)[1])
    scaled = weight * scale
    if not all(rows.half().float().equal(rows) for rows in scaled.split(USUAL_ROWS)):
        return False
    bias = None if layer.bias is None else layer.bias.data * scale
    packed = torch.ops.quantized.linear_prepack_fp16(scaled, bias)
    factor = torch.tensor(1 / scale)
    layer.forward = partial(_scaled_linear, packed, factor)  # type: ignore[method-assign]
    _drop_weight(layer)
    return True


def _return_freed_memory() -> None:
    """glibc would keep the freed weights' memory for the loader's threads, which have ended."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _scaled_linear(packed: Any, factor: Tensor, given: Tensor) -> Any:
    return torch.ops.quantized.linear_dynamic_fp16(given, packed).mul_(factor)


def _gelu_tanh(given: Tensor) -> Tensor:
    """The same function, as (1 + tanh u) / 2 = sigmoid 2u. Torch's tanh takes thrice as long."""
    inner = torch.addcmul(given.new_tensor(GELU_SLOPE), given, given, value=GELU_SLOPE * GELU_CUBIC)
    return inner.mul_(given).sigmoid_().mul_(given)


def _pack(layer: torch.nn.Linear) -> None:
    """oneDNN rearranges a weight for every product, which is half the time of a decoding step."""
    weight = layer.weight.data
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    layer.forward = partial(_linear, packed, layer.bias)  # type: ignore[method-assign]
    _drop_weight(layer)


def _drop_weight(layer: torch.nn.Linear) -> None:
    weight = layer.weight.data
    layer.weight.data = weight.new_empty(0)
    if weight.untyped_storage().resizable():  # torch allocated it, and will free it
        return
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
