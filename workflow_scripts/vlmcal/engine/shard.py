"""Answer asks: from the store where it can, and from the model where it must.

Several jobs may share one load of a model. Each view is then encoded once for all their requests.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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
from vlmcal.engine.requests import Request, View
from vlmcal.engine.runner import Record
from vlmcal.engine.stored import StoredReplies, by_view
from vlmcal.models.spec import ModelSpec
from vlmcal.models.weights import Weights
from vlmcal.progress import Progress

Load = Callable[[str], Image]  # the clean view, by image id


@dataclass(eq=False)
class Share:
    """One job's asks, and what became of them. Requests are listed by their keys."""

    job_id: str | None
    views: dict[View, list[Ask]] = field(default_factory=dict)
    computed: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    lenders: set[str] = field(default_factory=set)
    charged: float = 0.0  # the seconds in its computed records, which may overlap
    seconds: float = 0.0  # its part of the time that passed


class ShardRun:
    """Imports torch and loads the model only when a request is not in the store."""

    def __init__(
        self, model: ModelSpec, store: Path, load: Load, study_folder: Path, job_id: str | None
    ) -> None:
        self._spec, self._clean, self._study_folder = model, load, study_folder
        self._stored, self._store = StoredReplies(store, model), store
        self._own = Share(job_id)
        self._load_seconds = 0.0
        self._facts: dict[str, Any] = {"device": None, "fast_path": None}

    def answer(self, asks: list[Ask], label: str) -> pl.DataFrame:
        """Compute and gather for one job alone."""
        self._own.views = by_view(asks)
        self.compute([self._own], label)
        return self.gather(self._own)

    def compute(self, shares: Sequence[Share], label: str) -> None:
        """Put in the store whatever these jobs lack."""
        asked = by_view(ask for share in shares for own in share.views.values() for ask in own)
        # Perturbed views come last, so that their short replies do not wait for long ones.
        views = sorted(asked, key=lambda view: (view.number > 0, view.image_id))
        counts = {view: self._stored.count_missing(asked[view]) for view in views}
        if not (unfinished := {view: count for view, count in counts.items() if count}):
            return
        with self._weights.unchanged():
            answering = self._start(asked[next(iter(unfinished))][0])
        started = time.perf_counter()
        progress = Progress(label, len(unfinished), "views")
        for prepared_views in answering.groups(unfinished, self._load):
            with self._weights.unchanged():
                self._compute(shares, prepared_views, answering)
            progress.advance(len(prepared_views))
        self._facts |= answering.runner.facts | {"batch_size": answering.limit.size}
        spent, charged = time.perf_counter() - started, sum(share.charged for share in shares)
        for share in shares:
            share.seconds += spent * (share.charged / charged if charged else 1 / len(shares))

    def gather(self, share: Share) -> pl.DataFrame:
        """From the store alone, so that the output is the same whoever computed it."""
        started = time.perf_counter()
        self._stored.refresh(share.views)
        frame = pl.concat(self._gather(view, share) for view in share.views)
        share.seconds += time.perf_counter() - started
        return frame

    def facts(self, share: Share | None = None) -> dict[str, Any]:
        """For a job's sidecar. Jobs that shared a load each give its whole time."""
        share = share or self._own
        used = len(share.used - share.computed)
        return {
            "model": self._spec.id,
            **self._spec.identity(),
            **(self._facts if share.computed else {"device": None, "fast_path": None}),
            "requests": {"computed": len(share.computed), "reused": used},
            "seconds": {
                "load": self._load_seconds if share.computed else 0.0,
                "work": share.seconds,
            },
            "reused_from": sorted(share.lenders),
        }

    @cached_property
    def _weights(self) -> Weights:
        started = time.perf_counter()
        weights = Weights.of(self._spec, self._study_folder, self._store)
        self._load_seconds += time.perf_counter() - started
        return weights

    def _start(self, ask: Ask) -> Answering:
        started, spec = time.perf_counter(), self._spec
        runner = open_runner(spec, self._study_folder)
        answering = Answering(runner, spec.batch_size, PaidCalls(self._store, spec))
        answering.check(ask.request, self._load)
        self._load_seconds += time.perf_counter() - started
        return answering

    def _load(self, view: View) -> Image:
        image = self._clean(view.image_id)
        if view.preset is None:
            return image
        return perturb(image, view.image_id, view.number, view.preset, keep_size=view.keep_size)

    def _compute(
        self, shares: Sequence[Share], prepared_views: PreparedViews, answering: Answering
    ) -> None:
        self._stored.refresh(prepared_views)
        waiting = {
            (s, view): s.views[view] for s in shares for view in prepared_views if view in s.views
        }
        records = {view: self._stored.of(view) for view in prepared_views}
        while waiting:
            owners: dict[Request, Share] = {}  # a request that two jobs ask is the first one's
            for (share, view), asks in waiting.items():
                for ask in asks:
                    if ask.request.key(self._spec) not in records[view]:
                        owners.setdefault(ask.request, share)
            for batch in answering.batches(owners, prepared_views):
                self._keep(batch, owners)
            records = {view: self._stored.of(view) for view in {view for _, view in waiting}}
            waiting = {
                (share, view): following
                for (share, view), asks in waiting.items()
                if (following := self._stored.follow_ups(asks, records[view]))
            }

    def _keep(self, batch: dict[Request, Record], owners: dict[Request, Share]) -> None:
        """A request that failed costs the rest of its batch nothing."""
        self._weights.refuse_changes()
        sound = {request: record for request, record in batch.items() if is_finite(record)}
        self._stored.add(sound, {request: owners[request].job_id for request in sound})
        for request, record in sound.items():
            owners[request].computed.add(request.key(self._spec))
            owners[request].charged += record["seconds"]
        if failed := [request for request in batch if request not in sound]:
            subject = f"{failed[0].prompt[:80]!r} about image {failed[0].view.image_id[:12]}"
            raise NotFiniteError(f"the model '{self._spec.id}'", subject)

    def _gather(self, view: View, share: Share) -> pl.DataFrame:
        asks, records, rows = share.views[view], self._stored.of(view), []
        while asks:
            for ask in asks:
                share.used.add(key := ask.request.key(self._spec))
                share.lenders |= records.makers({key} - share.computed)
                rows += output_rows(ask.labels() | {"request": key}, ask.request, records[key])
            asks = self._stored.follow_ups(asks, records)
        return pl.DataFrame(rows, schema=OUTPUT_SCHEMA)
