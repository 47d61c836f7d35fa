"""Read the files that a run is still writing, and pick the warnings out of a job's log."""

import os
import re
from pathlib import Path

from vlmcal.progress import Step

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MESSAGE = re.compile(r"^\S.*(?:\n {2}.*)*", re.MULTILINE)  # a line, and those indented under it
OWN_WARNINGS = ("warning: ", "note: ")
# Python's warnings, and the lines of libraries' loggers. Transformers' begin with its name alone.
_OTHER_WARNINGS = re.compile(r"(?i:\bwarn(ing)?\b)|:\d+: \w+Warning: |^\[transformers\] ")


class Tail:
    """Gives each whole line of a growing file once."""

    def __init__(self) -> None:
        self._offset = 0

    def read(self, descriptor: int, *, to_the_end: bool = False) -> str:
        new = os.pread(
            descriptor, max(0, os.fstat(descriptor).st_size - self._offset), self._offset
        )
        lines = new if to_the_end else new[: new.rfind(b"\n") + 1]
        self._offset += len(lines)
        return lines.decode(errors="replace")


class JobLog:
    """A job's log, which reaches this machine from a cluster's node too."""

    def __init__(self, path: Path, stale: int | None) -> None:
        """`stale` is the time stamp of a log that an earlier attempt has left there."""
        self._path, self._stale, self._tail = path, stale, Tail()

    def read(self) -> str | None:
        """The new lines, or None if the job has not begun to write."""
        try:
            with self._path.open("rb") as file:
                if os.fstat(file.fileno()).st_mtime_ns == self._stale:
                    return None
                return self._tail.read(file.fileno())
        except OSError:
            return None


def as_text(printed: str) -> str:
    """Each line as a terminal would leave it, with nothing that could steer one."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in printed.split("\n"))
    return _ESCAPES.sub("", "\n".join(lines))


def messages_in(printed: str) -> list[str]:
    return _MESSAGE.findall(as_text(printed))


def is_warning(message: str) -> bool:
    first_line = message.partition("\n")[0]
    if first_line.startswith(OWN_WARNINGS):
        return True
    return bool(_OTHER_WARNINGS.search(first_line)) and not Step.read(first_line)
