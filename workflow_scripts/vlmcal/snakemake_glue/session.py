"""Run Snakemake under a watcher, and keep its whole output in a log."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from vlmcal.snakemake_glue.command import SNAKEFILE
from vlmcal.snakemake_glue.run_lock import PARENT
from vlmcal.watching.logs import Tail, as_text
from vlmcal.watching.watcher import Watcher

SECONDS_BETWEEN_LOOKS = 0.25
WATCHED_SNAKEMAKE = [sys.executable, "-P", "-m", "vlmcal.snakemake_glue.watched"]


class Session:
    """One `vlmcal run`, which may start Snakemake twice."""

    def __init__(self, watcher: Watcher, folder: Path, environment: dict[str, str]) -> None:
        self._watcher, self._folder = watcher, folder
        self._environment = environment | {PARENT: str(os.getpid())}
        name = f"{datetime.now():%Y-%m-%d-%H%M%S}-{os.getpid()}.log"
        self.log = folder.absolute() / "logs" / "runs" / name
        self.is_logged = False
        self._output: list[str] = []
        self._pieces_logged = 0

    @property
    def output(self) -> str:
        return "".join(self._output)

    @property
    def _is_begun(self) -> bool:
        """A new study that planning refuses gets no log, so that it leaves nothing behind."""
        return (self._folder / ".snakemake").is_dir()

    def run(self, flags: list[str]) -> int:
        """Return Snakemake's exit status."""
        if self._watcher.is_stopping:  # as its first start ended
            return 1
        # Unlike pipes, these never hold Snakemake up, and outlast this process if it is killed.
        # They also do not lie on the results' disk, which may be the one that is full.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as events:
            files = [output.fileno(), events.fileno()]
            command = [*WATCHED_SNAKEMAKE, *map(str, files), *SNAKEFILE, *flags]
            with subprocess.Popen(command, env=self._environment, pass_fds=files) as snakemake:

                def stop(number: int, _frame: object) -> None:
                    self._watcher.is_stopping = True
                    # The terminal sends Ctrl-C to Snakemake too, which needs a moment to clean up.
                    if number == signal.SIGTERM:
                        snakemake.terminate()

                signal.signal(signal.SIGINT, stop)
                signal.signal(signal.SIGTERM, stop)
                status = self._follow(snakemake, output, events)
        return status if status >= 0 else 128 - status

    def _follow(
        self, snakemake: subprocess.Popen[bytes], output: IO[bytes], events: IO[bytes]
    ) -> int:
        new_output, new_events, status = Tail(), Tail(), None
        while status is None:
            with suppress(subprocess.TimeoutExpired):
                status = snakemake.wait(SECONDS_BETWEEN_LOOKS)
            for line in new_events.read(events.fileno()).splitlines():
                self._watcher.take(json.loads(line))
            self._watcher.look()
            self._keep(new_output.read(output.fileno(), to_the_end=status is not None))
        return status

    def _keep(self, printed: str) -> None:
        if printed:
            self._output.append(as_text(printed))
        if (unlogged := self._output[self._pieces_logged :]) and self._is_begun:
            try:
                self.log.parent.mkdir(parents=True, exist_ok=True)
                with self.log.open("a", encoding="utf-8") as log:
                    log.writelines(unlogged)
            except OSError:
                self.is_logged = False
            else:
                self.is_logged, self._pieces_logged = True, len(self._output)
