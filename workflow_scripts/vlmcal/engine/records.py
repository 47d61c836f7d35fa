"""Finished work, kept by key.

A record that holds NaN or infinity is never written, and counts as missing where it is found.
"""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vlmcal.engine.finite import NotFiniteError, is_finite
from vlmcal.engine.record_files import Batch, RecordFiles, single_batches


class Found:
    """The records of some batches. Where two jobs did the same work, the first one counts."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._makers: dict[str, str | None] = {}
        self._records: dict[str, Any] = {}
        for batch in sorted(batches, key=lambda batch: batch.time, reverse=True):
            finite = {key: own for key, own in batch.records.items() if is_finite(own)}
            self._records |= finite
            self._makers |= dict.fromkeys(finite, batch.job)

    def __contains__(self, key: str) -> bool:
        return key in self._records

    def __getitem__(self, key: str) -> Any:
        return self._records[key]

    def makers(self, keys: Iterable[str]) -> set[str]:
        return set(filter(None, map(self._makers.get, keys)))


class Records(Found):
    """All the records of one folder."""

    def __init__(self, folder: Path, job_id: str | None = None) -> None:
        """What is added bears `job_id`, so that a job that reuses it can say whose work it is."""
        self._files, self._job_id = RecordFiles(folder), job_id
        super().__init__([*single_batches(folder), *self._files.about("")])

    def add(self, records: dict[str, Any]) -> None:
        self._files.add([new_batch("", records, self._job_id)])
        self._records |= records


def new_batch(subject: str, records: dict[str, Any], job_id: str | None) -> Batch:
    if not all(map(is_finite, records.values())):
        raise NotFiniteError("the model", "a request")
    return Batch(subject, records, job_id, str(time.time_ns()))
