"""The record store: finished work, kept by key.

A folder holds one file for each finished batch. Files are written whole under unique names and
never changed, so jobs on any number of machines can share a store without locks. A record
that holds NaN or infinity is never written, and counts as missing where it is found.
"""

import json
import time
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from vlmcal.atomic import set_aside, write_atomically
from vlmcal.digests import digest
from vlmcal.engine.finite import NotFiniteError, is_finite
from vlmcal.errors import InputError
from vlmcal.progress import say

FORMAT_VERSION = 1


class Records:
    def __init__(self, folder: Path, job_id: str | None = None) -> None:
        """What is added bears `job_id`, so that a job that reuses it can say whose work it is."""
        self._folder, self._job_id = folder, job_id
        self._makers: dict[str, str | None] = {}
        self._records: dict[str, Any] = {}
        # Names start with the time, so where two jobs did the same work the first one counts.
        for file in sorted(folder.glob("[!.]*.json"), reverse=True):
            batch = _read_batch(file)
            finite = {key: own for key, own in batch["records"].items() if is_finite(own)}
            self._records |= finite
            self._makers |= dict.fromkeys(finite, batch.get("job"))

    def __contains__(self, key: str) -> bool:
        return key in self._records

    def __getitem__(self, key: str) -> Any:
        return self._records[key]

    def makers(self, keys: Iterable[str]) -> set[str]:
        return set(filter(None, map(self._makers.get, keys)))

    def add(self, records: dict[str, Any]) -> None:
        if not all(map(is_finite, records.values())):
            raise NotFiniteError("the model", "a request")
        batch = {"format_version": FORMAT_VERSION, "checksum": digest(records), "records": records}
        name = f"{time.time_ns()}-{uuid.uuid4().hex[:12]}.json"
        write_atomically(self._folder / name, json.dumps(batch | {"job": self._job_id}))
        self._records |= records


def is_whole(file: Path) -> bool:
    """Whether a batch matches its checksum. A damaged one is left where it is."""
    return _parse_batch(file) is not None


def _parse_batch(file: Path) -> dict[str, Any] | None:
    try:
        batch = json.loads(file.read_bytes())
        if batch["format_version"] <= FORMAT_VERSION:
            signed = isinstance(batch.get("job"), str | None)
            return dict(batch) if signed and batch["checksum"] == digest(batch["records"]) else None
    except (ValueError, KeyError, TypeError):
        return None
    raise InputError(f"{file} was written by a newer vlmcal. Upgrade to use this store.")


def _read_batch(file: Path) -> dict[str, Any]:
    """A batch that is damaged or cannot be read holds no records."""
    try:
        if batch := _parse_batch(file):
            return batch
    except OSError as error:
        _pass_over(file, f"cannot be read ({error.strerror})")
        return {"records": {}}
    try:
        set_aside(file, "is damaged")
    except OSError:  # the store may be read-only
        _pass_over(file, "is damaged")
    return {"records": {}}


@cache
def _pass_over(file: Path, fault: str) -> None:
    """Warns once, although a job reads each folder several times."""
    say(f"warning: {file} {fault} and is passed over; what it holds is computed again if needed")
