"""Progress as whole lines, which suit a log, or as a bar where a terminal can show one."""

import os
import re
import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    import rich.progress

SECONDS_BETWEEN_LINES = 10
WATCHED = "VLMCAL_WATCHED"  # set for the jobs of `vlmcal run`, which makes bars of their lines
_LINE = re.compile(
    r"(.*): (\d+)/([1-9]\d*) ([a-z ]+)(?:, [^:]*:\d\d:\d\d spent, "
    r"(?:(\d+) days?, )?(\d+):(\d\d):(\d\d) left)?"
)


class Step(NamedTuple):
    """What a line of `Progress` tells."""

    done: int
    total: int
    unit: str
    left: int | None  # seconds

    @classmethod
    def read(cls, line: str) -> Self | None:
        if line.startswith(("warning: ", "note: ")) or not (found := _LINE.fullmatch(line)):
            return None
        days, hours, minutes, seconds = (int(part or 0) for part in found.groups()[4:])
        left = ((days * 24 + hours) * 60 + minutes) * 60 + seconds if found[6] else None
        return cls(int(found[2]), int(found[3]), found[4], left)


class Progress:
    """Prints a line now and then. Inside a `with` block, a terminal gets a bar in their place.

    The bar needs the block, because it must give the terminal back when the work is cut short.
    """

    def __init__(
        self,
        label: str,
        total: int,
        unit: str,
        *,
        quiet_if_quick: bool = False,
        quiet: bool = False,
    ) -> None:
        self._announces_end, self._quiet = not quiet_if_quick, quiet
        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._started = self._last_line = time.monotonic()
        self._bar: rich.progress.Progress | None = None
        self._is_watched = WATCHED in os.environ
        if self._is_watched and total and not (quiet or quiet_if_quick):
            say(f"{label}: 0/{total} {unit}")

    def __enter__(self) -> Self:
        if self._total and not self._quiet and sys.stderr.isatty():
            self._bar = self._start_bar()
        return self

    def __exit__(self, *_error: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar:
            self._bar.advance(self._bar.task_ids[0], steps)
        if self._bar or self._quiet:
            return
        now = time.monotonic()
        ending = self._done == self._total and self._announces_end
        spent, pause = now - self._started, float(SECONDS_BETWEEN_LINES)
        if self._is_watched:  # a short job's bar should move, and a long job's log stay small
            pause = min(pause, max(1, spent / 50))
        if now - self._last_line < pause and not ending:
            return
        self._last_line = now
        left = spent / self._done * (self._total - self._done)
        say(
            f"{self._label}: {self._done}/{self._total} {self._unit}, "
            f"{timedelta(seconds=round(spent))} spent, {timedelta(seconds=round(left))} left"
        )

    def _start_bar(self) -> "rich.progress.Progress | None":
        """None on a terminal that cannot redraw a line."""
        from rich import console, progress

        terminal = console.Console(stderr=True)
        if not terminal.is_interactive:
            return None
        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=None),
            progress.MofNCompleteColumn(),
            f"{self._unit},",
            progress.TimeElapsedColumn(),
            "spent,",
            progress.TimeRemainingColumn(),
            "left",
            console=terminal,
            transient=not self._announces_end,
            refresh_per_second=2,
            redirect_stdout=False,  # which may be a file of results
        )
        bar.add_task(self._label, total=self._total)
        bar.start()
        return bar


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
