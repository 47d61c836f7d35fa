"""Latency and memory of readouts at batch size 1."""

import platform
import resource
import sys
import time
from typing import Any

import polars as pl
from PIL.Image import Image

from vlmcal.data.images import load_image
from vlmcal.engine.answering import Answering
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import View
from vlmcal.engine.runner import Runner
from vlmcal.engine.stored import by_view
from vlmcal.progress import Progress


def measure(runner: Runner, asks: list[Ask], pngs: dict[str, bytes], label: str) -> pl.DataFrame:
    """A row for each pass. `seconds` runs from decoding the image to the end of that pass."""

    def load(view: View) -> Image:
        return load_image(pngs[view.image_id], max_side=None)

    answering = Answering(runner, 1)
    answering.check(asks[0].request, load)
    by_image = by_view(asks)

    def run(view: View) -> list[dict[str, Any]]:
        started = time.perf_counter()
        (prepared_views,) = answering.groups({view: 1}, load)
        steps = {ask.request: ask.step for ask in by_image[view]}
        return [
            {
                "image_id": view.image_id,
                "step": steps[request],
                "option_logprobs": record["option_logprobs"],
                "seconds": time.perf_counter() - started,
            }
            for batch in answering.batches(steps, prepared_views)
            for request, record in batch.items()
        ]

    run(next(iter(by_image)))  # the first pass pays for allocation and kernel selection
    rows, progress = [], Progress(label, len(by_image), "images")
    for view in by_image:
        rows += run(view)
        progress.advance()
    # A runner whose model is in another process names its hardware, and its memory is not ours.
    device, elsewhere = runner.facts["device"], runner.facts.get("hardware")
    return pl.DataFrame(rows).with_columns(
        peak_bytes=pl.lit(None if elsewhere else _peak_bytes(device), pl.Int64),
        hardware=pl.lit(elsewhere or _hardware(device)),
    )


def _peak_bytes(device: str) -> int | None:
    if device in ("server", "plug-in"):
        return None
    import torch

    if device == "cuda":
        return sum(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())))
    if device == "mps":
        return torch.mps.driver_allocated_memory()
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _hardware(device: str) -> str:
    if device in ("mps", "mlx", "server", "plug-in"):
        return device
    import torch

    if device == "cuda":
        return torch.cuda.get_device_name()
    return f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
