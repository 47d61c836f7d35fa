"""Choose a device, and load a transformers model onto it."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import torch
from transformers import BitsAndBytesConfig
from transformers.utils import logging

from vlmcal.errors import InputError, install_hint
from vlmcal.models.hardware import gpu_gb, weights_gb
from vlmcal.models.snapshots import parameters_in
from vlmcal.progress import say

SPARE_HOST_BYTES = 4 * 10**9
MOST_GB_ON_A_CPU = 4  # of a model that was given a GPU. A larger one would only run out of time


def choose_device(wanted: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if wanted == "auto":
        return next((device for device in present if present[device]), "cpu")
    if not present.get(wanted, True):
        raise InputError(f"device '{wanted}' is not available here. Set 'device: auto'.")
    return wanted


def load_network(auto_class: Any, folder: Path, dtype: str, device: str) -> Any:
    """On CUDA, a model too large for one GPU is spread over all that are visible."""
    logging.disable_progress_bar()
    size = weights_gb(parameters_in(folder) / 1e9, dtype)
    if device == "cpu" and os.environ.get("SLURM_GPUS"):
        fault = "this job holds a GPU, but PyTorch can use none. Check the driver on this node"
        if size > MOST_GB_ON_A_CPU:
            raise InputError(f"{fault}.")
        say(f"warning: {fault}. This small model runs on the CPU.")
    spread = device == "cuda" and gpu_gb(size) > torch.cuda.mem_get_info(0)[0] / 1e9
    network = auto_class.from_pretrained(
        folder,
        device_map="auto" if spread else device,
        use_safetensors=True,
        **(_in_four_bits(device) if dtype == "nf4" else {"dtype": getattr(torch, dtype)}),
    )
    if spread and {"cpu", "disk"} & {*getattr(network, "hf_device_map", {}).values()}:
        raise InputError(
            f"{size:.0f} GB of weights do not fit these GPUs. Use more, or 'dtype: nf4'."
        )
    return network.eval()


def unmap(network: Any) -> None:
    """Weights on the CPU stay mapped to their file, and cutting that short kills the process."""
    for tensor in (*network.parameters(), *network.buffers()):
        if tensor.device.type == "cpu" and type(tensor) in (torch.nn.Parameter, torch.Tensor):
            tensor.data = tensor.data.clone()


def spare_bytes(network: Any) -> int:
    """What a batch's keys and values may take. The rest is left to its activations."""
    gpus = {weights.device for weights in network.parameters() if weights.is_cuda}
    if not gpus:
        return SPARE_HOST_BYTES
    torch.cuda.empty_cache()
    return min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus) * len(gpus) // 2


def insist_on_determinism() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def _in_four_bits(device: str) -> dict[str, Any]:
    if importlib.util.find_spec("bitsandbytes") is None:
        raise InputError(f"'dtype: nf4' {install_hint('nf4')}")
    old_gpu = device == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    dtype = torch.float16 if old_gpu else torch.bfloat16
    quantized = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    return {"dtype": dtype, "quantization_config": quantized}
