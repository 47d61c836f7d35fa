"""Puts each distinct text to a judge's model once, and keeps the verdict in the store."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vlmcal.digests import digest
from vlmcal.engine.finite import NotFiniteError, is_finite
from vlmcal.engine.limit import BatchLimit
from vlmcal.engine.records import Records
from vlmcal.models.spec import JudgeSpec
from vlmcal.progress import Progress

SEMANTICS_VERSION = 1  # raise by hand when the same texts would get another margin

Texts = tuple[str, ...]
Scorer = Callable[[list[Texts]], list[float]]  # above 0 means yes


class ModelNeededError(Exception):
    """The store lacks a verdict."""


def verdicts_folder(store: Path, judge: JudgeSpec) -> Path:
    identity = {"kind": judge.kind, "revision": judge.revision, "dtype": judge.dtype}
    return store / "verdicts" / digest([SEMANTICS_VERSION, identity])[:32]


class Verdicts:
    def __init__(
        self, judge: JudgeSpec, store: Path, load: Callable[[], Scorer], job_id: str | None
    ) -> None:
        self._records = Records(verdicts_folder(store, judge), job_id)
        self._limit, self._load = BatchLimit(judge.batch_size), load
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
        lenders = sorted(self._records.makers(self._used - self._computed))
        return {"requests": requests, "seconds": self._seconds, "reused_from": lenders}

    def _compute(self, texts: list[Texts]) -> None:
        if self._scorer is None:
            started = time.perf_counter()
            self._scorer = self._load()
            self._seconds["load"] = time.perf_counter() - started
        started = time.perf_counter()
        progress = Progress("judge", len(texts), "pairs of this round", quiet_if_quick=True)
        while texts:
            batch = texts[: self._limit.size]
            with self._limit.halving(len(batch)):
                margins = list(zip(batch, self._scorer(batch), strict=True))
                if failed := [text for text, margin in margins if not is_finite(margin)]:
                    raise NotFiniteError("the judge", f"the texts {str(failed[0])[:200]}")
                self._records.add({digest(t): {"texts": list(t), "margin": m} for t, m in margins})
                self._computed.update(map(digest, batch))
                progress.advance(len(batch))
                texts = texts[len(batch) :]
        self._seconds["work"] += time.perf_counter() - started
