"""Where a run is shown: bars on a terminal, and elsewhere a few whole lines."""

import os
import sys
import textwrap
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from vlmcal.watching.logs import as_text
from vlmcal.watching.stages import Stage, State
from vlmcal.watching.wording import job_status, stage_status

MOST_JOBS_SHOWN = 3  # under a stage's bar
WIDEST, NARROWEST_BAR = 100, 4
_NAMES, _COUNTS, _STATUS = 17, 7, 28  # the columns' usual widths


class Screen:
    """A reader that goes away, as `head` does, ends the showing but not the run."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self.has_bars = sys.stderr.isatty() and self._console.is_interactive
        self._live: Live | None = None

    def say(self, message: str) -> None:
        with _while_open(sys.stderr):
            if self._live:
                self._console.print(Text(_fitted(message, sys.stderr)), soft_wrap=True)
            else:
                print(_fitted(message, sys.stderr), file=sys.stderr, flush=True)

    def draw(self, stages: Collection[Stage], now: float) -> None:
        if not (self.has_bars and stages):
            return
        with _while_open(sys.stderr):
            if self._live is None:
                self._live = Live(
                    console=self._console,
                    auto_refresh=False,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start()
                self._console.show_cursor()  # which a killed or suspended run could not give back
            self._live.update(bars(stages, now, self._console.width), refresh=True)

    def leave_bars(self) -> None:
        """They stay as last drawn, and what follows goes under them."""
        if self._live:
            with _while_open(sys.stderr):
                self._live.stop()
        self._live = None


def show_result(message: str) -> None:
    with _while_open(sys.stdout):
        print(_fitted(message, sys.stdout), flush=True)


def bars(stages: Collection[Stage], now: float, width: int) -> Table:
    """A row for each stage. On a narrow terminal the counts give way, and the bars shrink."""
    width = min(width, WIDEST)
    has_counts = width >= 64
    bar = max(NARROWEST_BAR, width - _NAMES - _STATUS - 2 - (_COUNTS + 1) * has_counts)
    rows = Table.grid()
    rows.add_column(no_wrap=True, overflow="ellipsis", max_width=width)
    for stage in stages:
        colour = "red" if stage.having(State.FAILED) else "green" if stage.is_done else "cyan"
        count = f"{len(stage.having(State.DONE))}/{len(stage.jobs)}"
        cells: list[tuple[RenderableType, int | None]] = [
            (Text(stage.name), _NAMES),
            (ProgressBar(1, stage.share_done(), complete_style=colour, finished_style=colour), bar),
            *([(Text(count, justify="right"), max(_COUNTS, len(count)))] if has_counts else []),
            (Text(stage_status(stage, now)), None),
        ]
        row = Table.grid(padding=(0, 1))
        for _, own_width in cells:
            row.add_column(width=own_width, no_wrap=own_width is not None)
        row.add_row(*(cell for cell, _ in cells))
        rows.add_row(row)
        for job in [job for job in stage.jobs if job.step][:MOST_JOBS_SHOWN]:
            rows.add_row(Text(as_text(f"  {job.name}: {job_status(job, now)}"), style="dim"))
    return rows


def _fitted(message: str, stream: TextIO) -> str:
    """On a terminal, lines break between words. A path stays whole, so that it can be copied."""
    message = as_text(message).encode(stream.encoding, "replace").decode(stream.encoding)
    if not stream.isatty():
        return message
    width = min(os.get_terminal_size(stream.fileno()).columns or WIDEST, WIDEST)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    lines = []
    for line in message.split("\n"):
        wrapper.subsequent_indent = "    " if line.startswith("  ") else ""
        lines.append(line if len(line.split()) <= 3 else wrapper.fill(line))
    return "\n".join(lines)


@contextmanager
def _while_open(stream: TextIO) -> Iterator[None]:
    try:
        yield
    except OSError:  # Python would fail on it again as it exits, and change the exit status
        with suppress(OSError), open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())
