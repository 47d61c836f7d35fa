"""Latency and memory of readouts at batch size 1."""

import os
import platform
import resource
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import polars as pl
import torch

from vlmcal.data.images import load_image
from vlmcal.engine.asks import Ask
from vlmcal.engine.batches import ViewRunner
from vlmcal.engine.model import VisionLanguageModel
from vlmcal.progress import Progress


def measure(
    model: VisionLanguageModel, asks: list[Ask], files: dict[str, Path], fast_path: bool, label: str
) -> pl.DataFrame:
    """A row for each pass. `seconds` runs from reading the image to the end of that pass."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this
    torch.use_deterministic_algorithms(True, warn_only=True)
    by_image = defaultdict(list)
    for ask in asks:
        by_image[ask.request.view.image_id].append(ask)

    def run(image_id: str) -> list[dict[str, Any]]:
        started = time.perf_counter()
        runner = ViewRunner(model, load_image(files[image_id], max_side=None), 1, fast_path)
        steps = {ask.request: ask.step for ask in by_image[image_id]}
        return [
            {
                "image_id": image_id,
                "step": steps[request],
                "option_logprobs": record["option_logprobs"],
                "seconds": time.perf_counter() - started,
            }
            for batch in runner.answer(list(steps))
            for request, record in batch.items()
        ]

    run(next(iter(by_image)))  # the first pass pays for allocation and kernel selection
    rows, progress = [], Progress(label, len(by_image), "images")
    for image_id in by_image:
        rows += run(image_id)
        progress.advance()
    return pl.DataFrame(rows).with_columns(
        peak_bytes=pl.lit(_peak_bytes(model.device), pl.Int64),
        hardware=pl.lit(_hardware(model.device)),
    )


def _peak_bytes(device: str) -> int:
    if device == "cuda":
        return sum(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())))
    if device == "mps":
        return torch.mps.driver_allocated_memory()
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _hardware(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    return (
        "mps" if device == "mps" else f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
    )
