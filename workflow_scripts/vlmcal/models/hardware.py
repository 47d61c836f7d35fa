"""What suits a device, and fits it. Planning asks this, so it must not import torch."""

import os
import platform
import re
import subprocess
from functools import cache
from pathlib import Path

BYTES_PER_WEIGHT = {"float32": 4, "nf4": 0.75}  # embeddings stay in 16 bits


def weights_gb(billions: float, dtype: str) -> float:
    return billions * BYTES_PER_WEIGHT.get(dtype, 2)


def gpu_gb(weights: float) -> float:
    """The GPU memory that these weights need, with room for a modest batch."""
    return 1.1 * weights + 4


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
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60)
        return min(map(float, listed.stdout.split()))
    except (OSError, ValueError, subprocess.SubprocessError):
        return None


def _is_apple_silicon() -> bool:
    return platform.system() == "Darwin" and platform.machine() == "arm64"


def _cpu_has_bfloat16() -> bool:
    try:
        features = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    except OSError:
        return False
    return re.search(r"\b(avx512_bf16|amx_bf16|bf16)\b", features) is not None
