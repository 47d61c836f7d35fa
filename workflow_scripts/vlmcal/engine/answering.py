"""Put requests to a runner: several views at a time, batch by batch."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate

from PIL.Image import Image

from vlmcal.engine.limit import BatchLimit
from vlmcal.engine.paid_calls import ChargesByCall, PaidCalls
from vlmcal.engine.requests import Request, View
from vlmcal.engine.runner import PreparedView, Record, Runner

MOST_VIEWS = 16  # held at once, unless the runner has its own `most_views`
Load = Callable[[View], Image]
PreparedViews = dict[View, PreparedView]


class Answering:
    def __init__(self, runner: Runner, size: int | None, paid: PaidCalls | None = None) -> None:
        self.runner = runner
        self.limit = BatchLimit(size or runner.batch_size)
        self._paid = None
        if isinstance(runner, ChargesByCall):
            self._paid = runner.paid = paid

    def check(self, request: Request, load: Load) -> None:
        with self.limit.halving(1):
            self.runner.check(request, self._look(request.view, load))

    def groups(self, counts: dict[View, int], load: Load) -> Iterator[PreparedViews]:
        """Views whose requests about fill a batch. A device works while the next are prepared."""
        threads = min(4, int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1))
        with ThreadPoolExecutor(threads) as pool:
            ahead: list[dict[View, Future[PreparedView]]] = []
            for views in self._grouped(counts):
                ahead.append({view: pool.submit(self._look, view, load) for view in views})
                if self.runner.on_cpu or len(ahead) > 1:
                    yield from _within_memory(_awaited(ahead.pop(0)))
            for futures in ahead:
                yield from _within_memory(_awaited(futures))

    def batches(
        self, requests: Iterable[Request], prepared_views: PreparedViews
    ) -> Iterator[dict[Request, Record]]:
        """Requests with the same text stay together, and share its row."""
        order = {view: place for place, view in enumerate(prepared_views)}
        waiting = sorted(
            set(requests), key=lambda r: (order[r.view], r.prompt, r.reply_prefix, str(r.task))
        )
        while waiting:
            batch, records = self.runner.take(waiting, prepared_views, self.limit.size), None
            with self.limit.halving(len(batch)):
                records = self.runner.answer(batch, prepared_views)
            if records is None:
                for prepared in prepared_views.values():
                    prepared.trunk = None
                continue
            yield records
            if self._paid:  # the caller has stored the batch by now
                self._paid.discard(batch)
            waiting = waiting[len(batch) :]

    def _grouped(self, counts: dict[View, int]) -> Iterator[list[View]]:
        group: list[View] = []
        most_views = getattr(self.runner, "most_views", MOST_VIEWS)
        for view, count in counts.items():
            held = sum(counts[other] for other in group)
            if group and (held + count > self.limit.size or len(group) == most_views):
                yield group
                group = []
            group.append(view)
        yield from [group] if group else []

    def _look(self, view: View, load: Load) -> PreparedView:
        started = time.thread_time()
        prepared = self.runner.look(load(view))
        prepared.seconds = time.thread_time() - started if self.runner.on_cpu else 0.0
        return prepared


def _awaited(futures: dict[View, Future[PreparedView]]) -> PreparedViews:
    return {view: future.result() for view, future in futures.items()}


def _within_memory(prepared_views: PreparedViews) -> Iterator[PreparedViews]:
    """As many at a time as can keep their trunks until their last request is answered."""
    while prepared_views:
        shares = accumulate(prepared.share for prepared in prepared_views.values())
        count = max(1, sum(share <= 1 for share in shares))
        part = {view: prepared_views.pop(view) for view in list(prepared_views)[:count]}
        yield part
        for prepared in part.values():
            prepared.trunk = None
