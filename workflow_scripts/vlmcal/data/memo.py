"""Remembers file digests, so that planning reads only the files that changed."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from vlmcal.atomic import write_atomically
from vlmcal.digests import file_digest

# A file written twice within one tick of its file system's clock keeps its time stamps.
SETTLED_NANOSECONDS = 2_000_000_000


class DigestMemo:
    """A cache only: it may be deleted, damaged or unwritable at the cost of time alone."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._known: dict[str, list[str]] = {}
        self._changed = False
        if path is not None:
            with suppress(OSError, ValueError, TypeError):
                self._known = dict(json.loads(path.read_text(encoding="utf-8")))

    def digest(self, file: Path, check: Callable[[Path], None] | None = None) -> str:
        """The file's digest. `check` runs whenever the file has to be read."""
        stat = file.stat()
        # ctime cannot be set back, so it shows new bytes under an old mtime.
        stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"
        known = self._known.get(str(file))
        if known is not None and known[0] == stamp:
            return known[1]
        if check is not None:
            check(file)
        found = file_digest(file)
        if time.time_ns() - stat.st_ctime_ns > SETTLED_NANOSECONDS:
            self._known[str(file)], self._changed = [stamp, found], True
        return found

    def save(self) -> None:
        if self._path is not None and self._changed:
            with suppress(OSError):
                write_atomically(self._path, json.dumps(self._known))
