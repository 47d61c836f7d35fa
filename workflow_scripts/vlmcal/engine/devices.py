"""Choose a device, and load a transformers model onto it."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import torch
from transformers import BitsAndBytesConfig
from transformers.utils import logging

from vlmcal.errors import InputError, install_hint
from vlmcal.models import hardware
from vlmcal.models.snapshots import parameters_in
from vlmcal.models.spec import Loadable
from vlmcal.progress import say

SPARE_HOST_BYTES = 5 * 10**9
USABLE_SHARE = 0.8  # of a GPU's free memory. The rest goes to fragments and the kernels' own space
MOST_GB_ON_A_CPU = 4  # of a model that was meant for a GPU. A larger one would only run out of time


def gpu_fault() -> str | None:
    """Why PyTorch can use no GPU although this machine or job has one, with the remedy.

    It is None if the GPUs work, and also if there are none.
    """
    listed, usable = hardware.listed_gpus(), torch.cuda.is_available()
    if usable:
        if torch.version.cuda is None:  # ROCm, whose architectures have other names
            return None
        # The driver's list includes GPUs that are hidden from this process.
        driver = listed[0].driver if listed else ""
        own = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        listed = [hardware.Gpu(gpu.name, driver, float(f"{gpu.major}.{gpu.minor}")) for gpu in own]
    for gpu in listed:
        if fault := hardware.mismatch(gpu, torch.version.cuda, torch.cuda.get_arch_list()):
            return fault
    if usable:
        return None
    if listed:
        return (
            f"The driver lists the {listed[0].name}, but PyTorch cannot start CUDA. Check "
            "$CUDA_VISIBLE_DEVICES, and see why with: python -c 'import torch; torch.cuda.init()'"
        )
    if hardware.job_holds_gpus():
        return "This job holds a GPU, but nvidia-smi lists none. Check the driver on this node."
    return None


def choose_device(spec: Loadable, folder: Path) -> str:
    """A GPU that cannot be used stops a large model, and is warned of for a small one."""
    if spec.device == "cpu":
        return "cpu"
    fault = gpu_fault()
    present = {
        "cuda": torch.cuda.is_available() and not fault,
        "mps": torch.backends.mps.is_available(),
    }
    if spec.device != "auto" and not present[spec.device]:
        remedy = fault if fault and spec.device == "cuda" else "Set 'device: auto'."
        raise InputError(f"device '{spec.device}' is not available here. {remedy}")
    if fault:
        if _weights_gb(folder, spec.dtype) > MOST_GB_ON_A_CPU:
            raise InputError(
                f"PyTorch can use no GPU for '{spec.id}'. {fault} To run it on the CPU all the "
                "same, set its 'device: cpu'."
            )
        say(f"warning: PyTorch can use no GPU, so '{spec.id}' runs on the CPU. {fault}")
    # cuDNN's attention builds a plan for each new shape, and nearly every pass has a new one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return next((device for device in present if present[device]), "cpu")


def load_network(auto_class: Any, folder: Path, dtype: str, device: str) -> Any:
    """On CUDA, a model is spread over all GPUs if it needs several, or its job was given them."""
    logging.disable_progress_bar()
    size = _weights_gb(folder, dtype)
    spread = device == "cuda" and _spreads(size)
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
    """What batches may take on each device that holds some of the weights."""
    gpus = {weights.device for weights in network.parameters() if weights.is_cuda}
    if not gpus:
        return SPARE_HOST_BYTES
    torch.cuda.empty_cache()
    return int(USABLE_SHARE * min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus))


def insist_on_determinism() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def _weights_gb(folder: Path, dtype: str) -> float:
    return hardware.weights_gb(parameters_in(folder) / 1e9, dtype)


def _spreads(weights_gb: float) -> bool:
    """A job that is tried again may get one more GPU than its weights need, for its batches."""
    if hardware.job_holds_gpus() and torch.cuda.device_count() > 1:
        return True
    free_gb = torch.cuda.mem_get_info(0)[0] / 1e9
    return hardware.gpus_needed(hardware.gpu_gb(weights_gb), free_gb) > 1


def _in_four_bits(device: str) -> dict[str, Any]:
    if importlib.util.find_spec("bitsandbytes") is None:
        raise InputError(f"'dtype: nf4' {install_hint('nf4')}")
    old_gpu = device == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    dtype = torch.float16 if old_gpu else torch.bfloat16
    quantized = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    return {"dtype": dtype, "quantization_config": quantized}
