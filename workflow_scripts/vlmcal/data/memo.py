"""Remembers file digests, so that planning reads only the files that changed."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from vlmcal.atomic import set_aside, write_atomically
from vlmcal.digests import digest, file_digest

# A file written twice within one tick of its file system's clock keeps its time stamps.
SETTLED_NANOSECONDS = 2_000_000_000
CHECKSUM = "checksum"


def stamp_of(stat: os.stat_result) -> str:
    """ctime cannot be set back, so it shows new bytes under an old mtime."""
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


class DigestMemo:
    """A cache only: it may be deleted, damaged or unwritable at the cost of time alone."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._known = _read(path) if path else {}
        self._new: dict[str, list[str]] = {}

    def digest(self, file: Path, check: Callable[[Path], None] | None = None) -> str:
        """The file's digest. `check` runs whenever the file has to be read."""
        if known := self.recall(file):
            return known
        stat = file.stat()
        settled = time.time_ns() - stat.st_ctime_ns > SETTLED_NANOSECONDS
        if check is not None:
            check(file)
        found = file_digest(file)
        if settled:
            self._known[str(file)] = self._new[str(file)] = [stamp_of(stat), found]
        return found

    def derive(self, name: str, file: Path, compute: Callable[[Path], str]) -> str:
        """Another fact about the file's content, which is computed again once that changes."""
        key, stat = f"{name} of {file}", file.stat()
        stamp, found = self._known.get(key, ("", ""))
        if stamp != stamp_of(stat):
            settled = time.time_ns() - stat.st_ctime_ns > SETTLED_NANOSECONDS
            found = compute(file)
            if settled:
                self._known[key] = self._new[key] = [stamp_of(stat), found]
        return found

    def recall(self, file: Path) -> str | None:
        """The file's digest, if it has not changed since that was taken."""
        with suppress(KeyError, FileNotFoundError):
            stamp, found = self._known[str(file)]
            return found if stamp == stamp_of(file.stat()) else None
        return None

    def forget(self, file: Path) -> None:
        self._known.pop(str(file), None)

    def save(self) -> None:
        """What another process has saved in the meantime is kept."""
        if self._path is not None and self._new:
            known = _read(self._path) | self._new
            with suppress(OSError):
                write_atomically(self._path, json.dumps(known | {CHECKSUM: digest(known)}))


def _read(path: Path) -> dict[str, list[str]]:
    """A wrong digest would misname a photo or a model, so only a checked memo is believed."""
    try:
        known = dict(json.loads(path.read_bytes()))
        if CHECKSUM not in known:
            return {}
        if known.pop(CHECKSUM) == digest(known):
            return known
    except OSError:
        return {}
    except (ValueError, TypeError):
        pass
    with suppress(OSError):
        set_aside(path, "is damaged")
    return {}
