"""Progress as whole lines, which read the same in a terminal and in a log."""

import sys
import time
from datetime import timedelta

SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, label: str, total: int, unit: str, *, quiet_if_quick: bool = False) -> None:
        self._announces_end = not quiet_if_quick
        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._started = self._last_line = time.monotonic()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        now = time.monotonic()
        ending = self._done == self._total and self._announces_end
        if now - self._last_line < SECONDS_BETWEEN_LINES and not ending:
            return
        self._last_line = now
        spent = now - self._started
        left = spent / self._done * (self._total - self._done)
        say(
            f"{self._label}: {self._done}/{self._total} {self._unit}, "
            f"{timedelta(seconds=round(spent))} spent, {timedelta(seconds=round(left))} left"
        )


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
