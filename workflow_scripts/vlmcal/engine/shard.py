"""Answer a shard's asks: from the store where it can, and from the model where it must."""

import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from PIL.Image import Image

from vlmcal.data.perturbations import perturb
from vlmcal.engine.answering import Answering, PreparedViews
from vlmcal.engine.asks import Ask
from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.finite import NotFiniteError, is_finite
from vlmcal.engine.outputs import OUTPUT_SCHEMA, output_rows
from vlmcal.engine.paid_calls import PaidCalls
from vlmcal.engine.records import Records
from vlmcal.engine.requests import Request, View
from vlmcal.engine.runner import Record
from vlmcal.engine.stored import StoredReplies, by_view
from vlmcal.models.spec import ModelSpec
from vlmcal.models.weights import Weights
from vlmcal.progress import Progress

Load = Callable[[str], Image]  # the clean view, by image id


class ShardRun:
    """Imports torch and loads the model only when a request is not in the store."""

    def __init__(
        self, model: ModelSpec, store: Path, load: Load, study_folder: Path, job_id: str | None
    ) -> None:
        self._spec, self._clean, self._study_folder = model, load, study_folder
        self._stored = StoredReplies(store, model, job_id)
        self._store = store
        self._computed: set[str] = set()
        self._used: set[str] = set()
        self._lenders: set[str] = set()
        self._seconds = {"load": 0.0, "work": 0.0}
        self._facts: dict[str, Any] = {"device": None, "fast_path": None}

    def answer(self, asks: list[Ask], label: str) -> pl.DataFrame:
        started, views = time.perf_counter(), by_view(asks)
        counts = {view: self._stored.count_missing(own) for view, own in views.items()}
        if unfinished := {view: count for view, count in counts.items() if count}:
            with self._weights.unchanged():
                answering = self._start(views[next(iter(unfinished))][0])
            progress = Progress(label, len(unfinished), "views")
            for prepared_views in answering.groups(unfinished, self._load):
                waiting = [ask for view in prepared_views for ask in views[view]]
                with self._weights.unchanged():
                    self._compute(waiting, prepared_views, answering)
                progress.advance(len(prepared_views))
            self._facts |= answering.runner.facts | {"batch_size": answering.limit.size}
        frame = pl.concat(self._gather(view, own) for view, own in views.items())
        self._seconds["work"] = time.perf_counter() - started - self._seconds["load"]
        return frame

    def facts(self) -> dict[str, Any]:
        requests = {"computed": len(self._computed), "reused": len(self._used - self._computed)}
        model = {"model": self._spec.id, **self._spec.identity()}
        counts = {"requests": requests, "seconds": self._seconds}
        return model | self._facts | counts | {"reused_from": sorted(self._lenders)}

    @cached_property
    def _weights(self) -> Weights:
        started = time.perf_counter()
        weights = Weights.of(self._spec, self._study_folder, self._store)
        self._seconds["load"] += time.perf_counter() - started
        return weights

    def _start(self, ask: Ask) -> Answering:
        started, spec = time.perf_counter(), self._spec
        runner = open_runner(spec, self._study_folder)
        answering = Answering(runner, spec.batch_size, PaidCalls(self._store, spec))
        answering.check(ask.request, self._load)
        self._seconds["load"] += time.perf_counter() - started
        return answering

    def _load(self, view: View) -> Image:
        image = self._clean(view.image_id)
        return perturb(image, view.image_id, view.number, view.preset) if view.preset else image

    def _compute(
        self, asks: list[Ask], prepared_views: PreparedViews, answering: Answering
    ) -> None:
        records = {view: self._stored.of(view) for view in prepared_views}
        while asks:
            keys = {ask.request: ask.request.key(self._spec) for ask in asks}
            missing = [request for request, key in keys.items() if key not in records[request.view]]
            for batch in answering.batches(missing, prepared_views):
                self._keep(batch, keys, records)
            asks = [
                ask
                for view, own in by_view(asks).items()
                for ask in self._stored.follow_ups(own, records[view])
            ]

    def _keep(
        self, batch: dict[Request, Record], keys: dict[Request, str], records: dict[View, Records]
    ) -> None:
        """A request that failed costs the rest of its batch nothing."""
        self._weights.refuse_changes()
        sound = {request: record for request, record in batch.items() if is_finite(record)}
        for view in {request.view for request in sound}:
            own = (request for request in sound if request.view == view)
            records[view].add({keys[r]: {"request": r.stored(), **sound[r]} for r in own})
        self._computed.update(keys[request] for request in sound)
        if failed := [request for request in batch if request not in sound]:
            subject = f"{failed[0].prompt[:80]!r} about image {failed[0].view.image_id[:12]}"
            raise NotFiniteError(f"the model '{self._spec.id}'", subject)

    def _gather(self, view: View, asks: list[Ask]) -> pl.DataFrame:
        """From the store alone, so that the output is the same whoever computed it."""
        records, rows = self._stored.of(view), []
        while asks:
            for ask in asks:
                self._used.add(key := ask.request.key(self._spec))
                self._lenders |= records.makers({key} - self._computed)
                rows += output_rows(ask.labels() | {"request": key}, ask.request, records[key])
            asks = self._stored.follow_ups(asks, records)
        return pl.DataFrame(rows, schema=OUTPUT_SCHEMA)
