"""Choose the arguments with which vLLM puts a model on this job's devices."""

import math
from typing import Any

from vlmcal.errors import InputError
from vlmcal.models import hardware
from vlmcal.models.spec import ModelSpec
from vlmcal.progress import say

VOCABULARY_PADDING = 64  # vLLM pads a vocabulary to a multiple of this, and splits it evenly
SPLIT_SIZES = ("num_attention_heads", "intermediate_size", "linear_num_key_heads")
CPU_LENGTH = 4096
CPU_CACHE_BYTES = 2**30


def check_device(spec: ModelSpec, found: dict[str, Any]) -> None:
    """`found` is the worker's description of itself. A model never moves to the CPU unasked."""
    device = found["device"]
    if device == "cuda" and spec.device == "cpu":
        raise InputError(f"this vLLM runs on GPUs only. Remove 'device: cpu' from '{spec.id}'.")
    if found["gpus"]:
        return
    meant_for_gpu = spec.device == "cuda" or hardware.job_holds_gpus() or hardware.listed_gpus()
    if device != "cpu" or (meant_for_gpu and spec.device != "cpu"):
        versions = found["versions"]
        raise InputError(
            f"vLLM {versions['vllm']}, with torch {versions['torch']}, can use no GPU for "
            f"'{spec.id}'. Run it where nvidia-smi lists one, with a driver that suits that torch "
            "(580 or newer for CUDA 13), or remove the model's 'backend'."
        )


def on_gpus(text_config: dict[str, Any], needed_gb: float, gpus_gb: list[float]) -> dict[str, Any]:
    """Split every layer over all the GPUs, if their number divides the model's heads.

    Otherwise the layers are also dealt out in stages. Not every architecture allows that, so it is
    done only for a model that does not fit without it.
    """
    count, shared_heads = len(gpus_gb), text_config.get("num_key_value_heads") or 1
    whole = math.gcd(VOCABULARY_PADDING, *(text_config.get(name) or 0 for name in SPLIT_SIZES))
    # Heads of keys and values are either split too, or copied.
    sizes = [
        size
        for size in range(1, count + 1)
        if whole % size == 0 and (shared_heads % size == 0 or size % shared_heads == 0)
    ]
    size, stages = sizes[-1], 1
    if size < count and needed_gb > size * min(gpus_gb):
        size = max(size for size in sizes if count % size == 0)
        stages = count // size
    elif size < count:
        say(f"warning: vLLM uses {size} of {count} GPUs, as the model's heads divide no further.")
    return {"tensor_parallel_size": size, "pipeline_parallel_size": stages}


def on_cpu(text_config: dict[str, Any], length: int | None) -> dict[str, Any]:
    length = length or min(CPU_LENGTH, text_config.get("max_position_embeddings") or CPU_LENGTH)
    return {
        "max_model_len": length,
        # vLLM 0.32 crashes on a CPU when a seeded prompt is computed in parts.
        "enable_chunked_prefill": False,
        "max_num_batched_tokens": length,
        "block_size": 32,  # a short prompt fills none of the usual 128, and so is never shared
        "kv_cache_memory_bytes": CPU_CACHE_BYTES,
    }
