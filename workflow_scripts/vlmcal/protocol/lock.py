"""The protocol lock: a file of events that only ever grows, each chained to the one before."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vlmcal.atomic import write_atomically
from vlmcal.digests import digest
from vlmcal.errors import InputError

FORMAT_VERSION = 1
Terms = dict[str, Any]  # a study's settings and digests, by dotted key
Event = dict[str, Any]


@dataclass(frozen=True)
class Lock:
    file: Path
    events: list[Event]  # none until the study is locked

    @classmethod
    def read(cls, file: Path) -> "Lock":
        if not file.exists():
            return cls(file, [])
        try:
            stored = json.loads(file.read_bytes())
            newer = stored["format_version"] > FORMAT_VERSION
            whole = newer or _is_chained(stored["events"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            newer = whole = False
        if newer:
            raise InputError(f"{file} was written by a newer vlmcal. Upgrade to use it.")
        if not whole:
            raise InputError(
                f"{file} was edited or damaged. Restore it, and record changes with "
                "'vlmcal protocol amend'."
            )
        return cls(file, stored["events"])

    @property
    def unsealing(self) -> Event | None:
        return next((event for event in self.events if event["action"] == "unseal"), None)

    @property
    def is_sealed(self) -> bool:
        return bool(self.events) and self.unsealing is None

    @property
    def terms(self) -> Terms:
        return dict(self.events[-1]["terms"]) if self.events else {}

    def record(self, action: str, terms: Terms, **details: Any) -> "Lock":
        """Add an event to the file, and return the lock that the file then holds."""
        event: Event = {"action": action, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        event |= details | {"terms": terms}
        before = self.events[-1]["digest"] if self.events else None
        events = [*self.events, event | {"digest": digest([before, event])}]
        stored = {"format_version": FORMAT_VERSION, "events": events}
        try:
            write_atomically(self.file, json.dumps(stored, indent=1) + "\n")
        except OSError as error:
            raise InputError(
                f"cannot write {self.file} ({error.strerror}). Set 'protocol.lock' to another file."
            ) from None
        return Lock(self.file, events)


def _is_chained(events: list[Event]) -> bool:
    before = None
    for event in events:
        if event["digest"] != digest([before, {k: v for k, v in event.items() if k != "digest"}]):
            return False
        before = event["digest"]
    return bool(events)
