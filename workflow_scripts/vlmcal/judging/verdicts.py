"""Puts each distinct text to a judge's model once, and keeps the verdict in the store."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vlmcal.digests import digest
from vlmcal.engine.records import Records
from vlmcal.progress import Progress

SEMANTICS_VERSION = 1  # raise by hand when the same texts would get another margin
BATCHES_PER_FILE = 8

Texts = tuple[str, ...]
Scorer = Callable[[list[Texts]], list[float]]  # above 0 means yes


class Verdicts:
    def __init__(self, judge: dict[str, Any], store: Path, load: Callable[[], Scorer]) -> None:
        identity = {name: judge[name] for name in ("kind", "revision", "dtype")}
        self._records = Records(store / "verdicts" / digest([SEMANTICS_VERSION, identity])[:32])
        self._batch_size, self._load = judge["batch_size"], load
        self._scorer: Scorer | None = None
        self._computed: set[str] = set()
        self._used: set[str] = set()
        self._seconds = {"load": 0.0, "work": 0.0}

    def on(self, texts: list[Texts]) -> list[bool]:
        keys = {text: digest(text) for text in texts}
        self._used.update(keys.values())
        missing = [text for text, key in keys.items() if key not in self._records]
        if missing:
            # Like lengths go together, so that little of a batch is padding.
            self._compute(sorted(missing, key=lambda text: (sum(map(len, text)), text)))
        return [self._records[keys[text]]["margin"] > 0 for text in texts]

    def facts(self) -> dict[str, Any]:
        requests = {"computed": len(self._computed), "reused": len(self._used - self._computed)}
        return {"requests": requests, "seconds": self._seconds}

    def _compute(self, texts: list[Texts]) -> None:
        if self._scorer is None:
            started = time.perf_counter()
            self._scorer = self._load()
            self._seconds["load"] = time.perf_counter() - started
        started = time.perf_counter()
        progress = Progress("judge", len(texts), "pairs of this round", quiet_if_quick=True)
        finished: dict[str, Any] = {}
        for start in range(0, len(texts), self._batch_size):
            batch = texts[start : start + self._batch_size]
            for text, margin in zip(batch, self._scorer(batch), strict=True):
                finished[digest(text)] = {"texts": list(text), "margin": margin}
            if batch[-1] == texts[-1] or len(finished) >= BATCHES_PER_FILE * self._batch_size:
                self._records.add(finished)
                self._computed.update(finished)
                finished = {}
            progress.advance(len(batch))
        self._seconds["work"] += time.perf_counter() - started
