"""The files that hold finished work: a line for each batch, and a few large files in a folder.

Clusters cap the number of files, so a writer adds to a file of its own until that is full. It
replaces the file whole each time, and touches no other writer's. Jobs on any number of machines
can therefore share a folder without locks, and a reader never sees half a batch.

A line is the JSON list `[checksum, subject, batch]`. The checksum covers the bytes that follow it.
"""

import errno
import hashlib
import json
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vlmcal.atomic import atomic, set_aside
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.progress import say

FORMAT_VERSION = 1
FULL_BYTES = 2_000_000  # more would save files, but each addition writes them all again
LINES = "[!.]*.jsonl"
SINGLE_BATCHES = "[!.]*.json"  # as vlmcal's first release wrote them
_CHECKED_FROM = len('["') + 64 + len('", ')


class Batch(NamedTuple):
    subject: str  # by which it is found: one view of one image, or "" if the folder has one subject
    records: dict[str, Any]
    job: str | None  # the id of the job that computed it
    time: str  # at which it was stored, in nanoseconds


class _Index(NamedTuple):
    version: tuple[int, int]  # the file's size and time when it was read
    offsets: dict[str, list[int]]  # of each subject's lines


class RecordFiles:
    """One folder's files, as they were at the last `refresh`, and with all that was added since."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._indexes: dict[Path, _Index] = {}
        self._own = self._new_name()
        self._writing = threading.Lock()
        self.refresh()

    def refresh(self) -> None:
        """Take in what other writers have added. Only the files that have changed are read."""
        for file in list(self._folder.glob(LINES)):
            self._index(file)

    def about(self, subject: str) -> list[Batch]:
        if (batches := self._read(subject)) is None:  # another run has set a file aside
            self._indexes = {}
            self.refresh()
            batches = self._read(subject)
        return batches or []

    def add(self, batches: Iterable[Batch]) -> None:
        self._append(b"".join(map(_line, batches)))

    def _append(self, lines: bytes) -> None:
        with self._writing:
            held = b""
            with suppress(FileNotFoundError):
                held = self._own.read_bytes()
            if len(held) >= FULL_BYTES or not held.endswith(b"\n"):
                self._own, held = self._new_name(), b""
            with atomic(self._own) as draft:
                draft.write_bytes(held + lines)
            self._index(self._own, mend=False)

    def _new_name(self) -> Path:
        return self._folder / f"{time.time_ns()}-{uuid.uuid4().hex[:12]}.jsonl"

    def _read(self, subject: str) -> list[Batch] | None:
        """None if a line is no longer where it was."""
        batches = []
        for file, index in self._indexes.items():
            for offset in index.offsets.get(subject, ()):
                line = b""
                with suppress(OSError), file.open("rb") as opened:
                    opened.seek(offset)
                    line = opened.readline()
                if _subject_of(line) != subject:
                    return None
                batch = _refuse_newer(json.loads(line)[2], file)
                batches.append(Batch(subject, batch["records"], batch["job"], batch["time"]))
        return batches

    def _index(self, file: Path, *, mend: bool = True) -> None:
        try:
            status = file.stat()
            version = (status.st_size, status.st_mtime_ns)
            if file in self._indexes and self._indexes[file].version == version:
                return
            lines = _lines_of(file)
        except OSError as error:
            # Another job has just set it aside or, on NFS, replaced it.
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                _pass_over(file, f"cannot be read ({error.strerror})")
            return
        offsets, sound, offset = defaultdict(list), [], 0
        for line in lines:
            if (subject := _subject_of(line)) is not None:
                offsets[subject].append(offset)
                sound.append(line)
            offset += len(line)
        self._indexes[file] = _Index(version, offsets)
        if mend and len(sound) < len(lines):
            self._mend(file, sound)

    def _mend(self, file: Path, sound: list[bytes]) -> None:
        """The sound lines go to a new file, so that damage costs only the batches that it hit."""
        try:
            if sound:
                self._own = self._new_name()
                self._append(b"".join(sound))
            set_aside(file, "is damaged")
            del self._indexes[file]
        except OSError:  # the store may be read-only
            _pass_over(file, "is partly damaged")


def single_batches(folder: Path) -> Iterator[Batch]:
    """The batches that have a file each. One that is damaged or cannot be read is left out."""
    for file in folder.glob(SINGLE_BATCHES):
        try:
            batch = _single_batch(file)
        except OSError as error:
            _pass_over(file, f"cannot be read ({error.strerror})")
            continue
        if batch:
            yield batch
            continue
        try:
            set_aside(file, "is damaged")
        except OSError:
            _pass_over(file, "is damaged")


def is_whole(file: Path) -> bool:
    """Whether every batch in a file matches its checksum. A damaged file is left where it is."""
    if file.match(SINGLE_BATCHES):
        return _single_batch(file) is not None
    return None not in map(_subject_of, _lines_of(file))


def _line(batch: Batch) -> bytes:
    stored = {"format_version": FORMAT_VERSION, "job": batch.job, "time": batch.time}
    rest = json.dumps([batch.subject, stored | {"records": batch.records}])[1:].encode() + b"\n"
    return _start_of(rest) + rest


def _start_of(rest: bytes) -> bytes:
    return f'["{hashlib.sha256(rest).hexdigest()}", '.encode()


def _lines_of(file: Path) -> list[bytes]:
    """An empty file has one line, which is damaged."""
    return file.read_bytes().splitlines(keepends=True) or [b""]


def _subject_of(line: bytes) -> str | None:
    """None if the line is damaged."""
    start, rest = line[:_CHECKED_FROM], line[_CHECKED_FROM:]
    return (
        str(json.JSONDecoder().raw_decode(rest.decode())[0]) if start == _start_of(rest) else None
    )


def _single_batch(file: Path) -> Batch | None:
    try:
        batch = _refuse_newer(json.loads(file.read_bytes()), file)
        is_sound = batch["checksum"] == digest(batch["records"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        return None
    if not (is_sound and isinstance(job := batch.get("job"), str | None)):
        return None
    return Batch("", batch["records"], job, file.name.partition("-")[0])


def _refuse_newer(batch: dict[str, Any], file: Path) -> dict[str, Any]:
    if batch["format_version"] > FORMAT_VERSION:
        raise InputError(f"{file} was written by a newer vlmcal. Upgrade to use this store.")
    return batch


@cache
def _pass_over(file: Path, fault: str) -> None:
    """Warns once, although a job reads each folder several times."""
    say(f"warning: {file} {fault}. What cannot be used of it is computed again if needed")
