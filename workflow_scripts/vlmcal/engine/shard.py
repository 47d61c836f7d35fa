"""Answer a shard's asks: from the store where it can, and from the model where it must."""

import base64
import time
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from vlmcal.data.images import load_image
from vlmcal.data.perturbations import perturb
from vlmcal.engine import stored
from vlmcal.engine.asks import Ask
from vlmcal.engine.limit import BatchLimit
from vlmcal.engine.outputs import OUTPUT_SCHEMA
from vlmcal.engine.requests import Request, View, identity
from vlmcal.engine.snapshots import model_folder
from vlmcal.engine.stored import StoredReplies
from vlmcal.progress import Progress

if TYPE_CHECKING:
    from vlmcal.engine.batches import ViewRunner
    from vlmcal.engine.model import VisionLanguageModel


class ShardRun:
    """Imports torch and loads the model only when a request is not in the store."""

    def __init__(
        self, model: dict[str, Any], store: Path, images: Path, study_folder: Path, job_id: str
    ) -> None:
        self._spec, self._images, self._study_folder = model, images, study_folder
        self._stored = StoredReplies(store, model, job_id)
        self._limit = BatchLimit(model["batch_size"])
        self._lenders: set[str] = set()
        self._computed: set[str] = set()
        self._used: set[str] = set()
        self._seconds = {"load": 0.0, "work": 0.0}
        self._facts: dict[str, Any] = {"device": None, "fast_path": None}

    def answer(self, asks: list[Ask], label: str) -> pl.DataFrame:
        started = time.perf_counter()
        by_view = stored.by_view(asks)

        # Stored views go first and uncounted, or they would spoil the estimate of time left.
        unfinished = [view for view, group in by_view.items() if self._stored.count_missing(group)]
        frames = {v: self._answer_view(v, by_view[v]) for v in by_view.keys() - set(unfinished)}
        if unfinished:
            self._facts["device"] = self._model.device
            progress = Progress(label, len(unfinished), "views")
            for view in unfinished:
                frames[view] = self._answer_view(view, by_view[view])
                progress.advance()
        self._seconds["work"] = time.perf_counter() - started - self._seconds["load"]
        return pl.concat([frames[view] for view in by_view])

    def facts(self) -> dict[str, Any]:
        requests = {"computed": len(self._computed), "reused": len(self._used - self._computed)}
        model = {"model": self._spec["id"], **identity(self._spec)}
        counts = {"requests": requests, "seconds": self._seconds, "batch_size": self._limit.size}
        return model | self._facts | counts | {"reused_from": sorted(self._lenders)}

    @cached_property
    def _model(self) -> "VisionLanguageModel":
        started = time.perf_counter()
        from vlmcal.engine.model import VisionLanguageModel

        spec = self._spec
        folder = model_folder(spec["id"], spec["revision"], self._study_folder)
        model = VisionLanguageModel(folder, spec["dtype"], spec["device"], spec["image_splitting"])
        self._seconds["load"] = time.perf_counter() - started
        return model

    def _answer_view(self, view: View, asks: list[Ask]) -> pl.DataFrame:
        records, runner, rows = self._stored.of(view), None, []
        while asks:
            keys = {ask.request: ask.request.key(self._spec) for ask in asks}
            self._used.update(keys.values())
            self._lenders |= records.makers(keys.values())
            while missing := [request for request, key in keys.items() if key not in records]:
                with self._limit.halving(min(self._limit.size, len(missing))):
                    working, runner = runner or self._runner(view), None
                    for batch in working.answer(missing):
                        records.add({keys[r]: _with_request(r, own) for r, own in batch.items()})
                        self._computed.update(keys[request] for request in batch)
                    runner = working
            for ask in asks:
                rows += _rows(ask, keys[ask.request], records[keys[ask.request]])
            asks = self._stored.follow_ups(asks, records)
        return pl.DataFrame(rows, schema=OUTPUT_SCHEMA)

    def _runner(self, view: View) -> "ViewRunner":
        from vlmcal.engine.batches import ViewRunner

        image = load_image(self._images / f"{view.image_id}.png", max_side=None)
        if view.preset is not None:
            image = perturb(image, view.image_id, view.number, view.preset)
        runner = ViewRunner(self._model, image, self._limit.size, self._spec["fast_path"])
        self._facts["fast_path"] = runner.path.shares_prefix
        return runner


def _with_request(request: Request, record: dict[str, Any]) -> dict[str, Any]:
    return {"request": asdict(request), **record}


def _rows(ask: Ask, key: str, record: dict[str, Any]) -> list[dict[str, Any]]:
    request = ask.request
    shared = vars(ask) | {
        "image_id": request.view.image_id,
        "view": request.view.number,
        "request": key,
        "prompt": request.prompt,
        "reply_prefix": request.reply_prefix,
        "prompt_tokens": record["prompt_tokens"],
    }
    if "draws" in record:
        seconds = record["seconds"] / len(record["draws"])
        draws = enumerate(record["draws"])
        return [shared | draw | {"draw": number, "seconds": seconds} for number, draw in draws]
    hidden = np.frombuffer(base64.b64decode(record["hidden"]), dtype="<f4").tolist()
    readout = {"option_logprobs": record["option_logprobs"], "hidden": hidden}
    return [shared | readout | {"draw": 0, "seconds": record["seconds"]}]
