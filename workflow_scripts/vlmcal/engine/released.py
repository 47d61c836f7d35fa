"""The readouts that decision models ship as code, and the backbones behind them.

That code runs with the user's rights, so planning insists on a pinned revision and on consent.
"""

import importlib.util
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from PIL.Image import Image

from vlmcal.digests import digest
from vlmcal.engine.requests import Released, Request
from vlmcal.engine.runner import PreparedView, Record
from vlmcal.errors import InputError
from vlmcal.models.presets import RELEASE_FILES

LEAST_CHANCE = 1e-16  # below which a float cannot tell P(yes) from 1


class Readout(NamedTuple):
    network: Any
    processor: Any
    read: Callable[[dict[str, Any], Image], list[float]]  # the log-probabilities of yes and no


def load(release: str, folder: Path, device: str, dtype: str) -> Readout:
    opener = {"intern_decision": _intern_decision, "clef": _clef}[release]
    return opener(_import(folder / RELEASE_FILES[release]), folder, device, dtype)


@torch.inference_mode()
def answer(readout: Readout, request: Request, prepared: PreparedView) -> Record:
    started, task = time.perf_counter(), request.task
    assert isinstance(task, Released)
    questions = {task.name: {"type": "noul", "instructions": request.prompt}}
    logprobs = readout.read({"state": task.state, "questions": questions}, prepared.image)
    seconds, prepared.seconds = time.perf_counter() - started + prepared.seconds, 0.0
    return {"option_logprobs": logprobs, "prompt_tokens": 0, "seconds": seconds}


def _import(file: Path) -> ModuleType:
    """Under a name of its own, so that two checkpoints' files of the same name cannot meet."""
    name = f"vlmcal_released_{digest(str(file.absolute()))[:16]}"
    spec = importlib.util.spec_from_file_location(name, file)
    if not (file.is_file() and spec and spec.loader):
        raise InputError(f"{file} is missing. Check the model's 'release' and 'revision'.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)  # dataclasses look it up
    sys.dont_write_bytecode = True  # a __pycache__ in a model's folder would change its revision
    spec.loader.exec_module(module)
    return module


def _intern_decision(code: ModuleType, folder: Path, device: str, dtype: str) -> Readout:
    engine = code.DecisionEngine(str(folder), device=device, dtype=dtype)

    def read(request: dict[str, Any], image: Image) -> list[float]:
        with tempfile.TemporaryDirectory() as scratch:
            image.save(file := Path(scratch) / "image.png", compress_level=1)
            (answer,) = engine.predict(request | {"images": [str(file)]})["answers"].values()
        return [math.log(max(p, LEAST_CHANCE)) for p in (answer["noul"], 1 - answer["noul"])]

    return Readout(engine.backend.model, engine.backend.processor, read)


def _clef(code: ModuleType, folder: Path, device: str, dtype: str) -> Readout:
    model, processor = code.load_release_model(str(folder), device, getattr(torch, dtype))

    def read(request: dict[str, Any], image: Image) -> list[float]:
        """Not through `systemone`, whose rounding would spoil the unclipped logit."""
        tokenizer = processor.tokenizer
        record = code.encode_record(tokenizer, request | {"images": [image]}, processor=processor)
        logits = model(code.collate_records([record], tokenizer.pad_token_id, device))[0][0]
        return list(logits.cpu().double().log_softmax(dim=0).tolist())

    return Readout(model.language_model, processor, read)
