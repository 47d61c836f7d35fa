"""Choose a device, and load a transformers model onto it."""

from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from vlmcal.errors import InputError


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
    return auto_class.from_pretrained(
        folder,
        dtype=getattr(torch, dtype),
        device_map="auto" if device == "cuda" else device,
        use_safetensors=True,
    ).eval()
