"""What suits a device, and fits it. Planning asks this, so it must not import torch."""

import math
import os
import platform
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

BYTES_PER_WEIGHT = {"float32": 4, "nf4": 0.75}  # embeddings stay in 16 bits
# A card is sold by its GiB, of which the driver and PyTorch keep about a fiftieth.
GB_PER_STATED_GB = 0.98 * 2**30 / 1e9
OLDEST_DRIVERS = {11: 450, 12: 525, 13: 580}  # by CUDA's major version
CU126_CAPABILITIES = (5.0, 9.0)  # the least and the greatest for which that build has kernels


class Gpu(NamedTuple):
    name: str
    driver: str
    capability: float | None  # which drivers before 510 do not tell


def weights_gb(billions: float, dtype: str) -> float:
    return billions * BYTES_PER_WEIGHT.get(dtype, 2)


def gpu_gb(weights: float) -> float:
    """The GPU memory that these weights need, with room for a modest batch."""
    return 1.1 * weights + 4


def card_gb(stated_gb: float) -> float:
    """The decimal GB that a job finds free on a card sold as `stated_gb`: 84 on an "80 GB" one."""
    return stated_gb * GB_PER_STATED_GB


def gpus_needed(needed_gb: float, free_gb: float) -> int:
    """How many cards with `free_gb` each hold `needed_gb`. The planner and the loader both ask."""
    return math.ceil(needed_gb / free_gb)


def job_holds_gpus() -> bool:
    """Whether SLURM gave this job GPUs, through either `--gpus` or `--gres`."""
    names = ("SLURM_GPUS", "SLURM_GPUS_ON_NODE")
    return any(os.environ.get(name, "") not in ("", "0") for name in names)


def listed_gpus() -> list[Gpu]:
    """The GPUs that NVIDIA's driver reports, unless the user has hidden them all."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return []
    rows = _ask_driver("name,driver_version,compute_cap") or _ask_driver("name,driver_version")
    return [
        Gpu(name, driver, float(rest[0]) if rest and rest[0][:1].isdigit() else None)
        for name, driver, *rest in rows
    ]


def listed_free_gb() -> list[float | None]:
    """The free memory of each of `listed_gpus`. A partitioned GPU does not tell it."""
    said = [free.removesuffix(" MiB") for (free,) in _ask_driver("memory.free")]
    sizes = [int(mib) * 2**20 / 1e9 if mib.isdigit() else None for mib in said]
    return [sizes[number] if number < len(sizes) else None for number in range(len(listed_gpus()))]


def mismatch(gpu: Gpu, cuda: str | None, kernels: list[str]) -> str | None:
    """Why a build of PyTorch cannot use this GPU, and the remedy, or None if it should be able to.

    `cuda` is the build's CUDA version, and `kernels` its list of architectures, such as `sm_90`.
    """
    if cuda is None:
        return "This PyTorch was built without CUDA. Install a CUDA build of torch and torchvision."
    driver = int(gpu.driver.partition(".")[0]) if gpu.driver[:1].isdigit() else math.inf
    least, most = CU126_CAPABILITIES
    suits_cu126 = driver >= OLDEST_DRIVERS[12] and least <= (gpu.capability or least) <= most
    cu126 = "Install the cu126 build of torch and torchvision (see docs/gpu.md)"
    if gpu.capability and kernels and not any(_runs(one, gpu.capability) for one in kernels):
        remedy = cu126 if suits_cu126 else "Install a build that has, with a driver that suits it"
        return (
            f"The {gpu.name} has compute capability {gpu.capability}, for which this PyTorch has "
            f"no kernels (it has {', '.join(kernels)}). {remedy}."
        )
    if driver < (oldest := OLDEST_DRIVERS.get(int(cuda.partition(".")[0]), 0)):
        remedy = f"{cu126}, or have" if suits_cu126 else "Have"
        return (
            f"This PyTorch was built for CUDA {cuda}, which needs driver {oldest} or newer, and "
            f"the {gpu.name} has driver {gpu.driver}. {remedy} the driver updated."
        )
    return None


def automatic_dtype(device: str) -> str:
    """bfloat16 wherever the hardware has it, and otherwise what is both safe and fast there."""
    capability = _cuda_capability() if device in ("auto", "cuda") else None
    if capability is not None:
        return "bfloat16" if capability >= 8 else "float16"
    if device == "cuda":  # planning on a host that only submits the job
        return "bfloat16"
    if device == "mps" or (device == "auto" and _is_apple_silicon()):
        macos = int(platform.mac_ver()[0].partition(".")[0] or 14)
        return "bfloat16" if macos >= 14 else "float16"
    return "bfloat16" if _cpu_has_bfloat16() else "float32"


@cache
def _cuda_capability() -> float | None:
    return min((gpu.capability for gpu in listed_gpus() if gpu.capability), default=None)


def _ask_driver(fields: str) -> list[list[str]]:
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return []
    rows = (line.split(", ") for line in listed.stdout.splitlines())
    return [row for row in rows if len(row) == fields.count(",") + 1]


def _runs(kernel: str, capability: float) -> bool:
    """Machine code (`sm_`) runs on later GPUs of its generation, and PTX on all later ones."""
    built, own = int(re.sub(r"\D", "", kernel)), round(10 * capability)
    return built <= own and (kernel.startswith("compute_") or built // 10 == own // 10)


def _is_apple_silicon() -> bool:
    return platform.system() == "Darwin" and platform.machine() == "arm64"


def _cpu_has_bfloat16() -> bool:
    try:
        features = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    except OSError:
        return False
    return re.search(r"\b(avx512_bf16|amx_bf16|bf16)\b", features) is not None
