"""Run trials, on this machine or as SLURM jobs, for a bounded time. Nothing is left running."""

import os
import shlex
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vlmcal.doctor.findings import Check, Finding
from vlmcal.doctor.trial import Trial, read_findings
from vlmcal.progress import say
from vlmcal.snakemake_glue.slurm_queue import (
    SECONDS_FOR_AN_ANSWER,
    Outlook,
    RunQueue,
    SlurmError,
    Status,
)

MOST_SECONDS_BETWEEN_CHECKS = 15
BY_CHANCE = ("CANCELLED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "TIMEOUT")


@dataclass
class Attempt:
    """A trial, and why it ended early if it did."""

    trial: Trial
    file: Path
    arguments: list[str]  # of sbatch
    cause: str = "the doctor was interrupted."
    is_fault: bool = False

    @property
    def log(self) -> Path:
        return self.file.with_suffix(".log")

    @property
    def command(self) -> list[str]:
        return [sys.executable, "-P", "-m", "vlmcal.doctor.trial", str(self.file)]

    @property
    def is_complete(self) -> bool:
        return len(read_findings(self.file)) == len(self.trial.checks())

    def findings(self) -> Iterator[Finding]:
        """A fault that ended it is laid on the check that it was making."""
        found = read_findings(self.file)
        yield from found
        for number, check in enumerate(self.trial.checks()[len(found) :]):
            if not self.is_fault:
                yield check.not_made(self.cause)
            else:
                yield check.not_made("its trial had failed.") if number else check.fault(self.cause)

    def died(self, how: str) -> None:
        said = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
        self.cause, self.is_fault = f"{how}. {self.log} ends with: {said[-300:]!r}", True


def run_here(attempts: list[Attempt], minutes: float) -> None:
    """One after another, so that each has the whole machine and the whole time."""
    for attempt in attempts:
        say(f"Trying {', '.join(subject.name for subject in attempt.trial.subjects)}")
        with attempt.log.open("wb") as log:
            child = subprocess.Popen(
                attempt.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=_environment(),
                start_new_session=True,  # so that a backend's own processes can be ended with it
            )
        try:
            status = child.wait(60 * minutes)
            hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
            attempt.died(f"its process ended with status {status}{hint}")
        except subprocess.TimeoutExpired:
            attempt.cause = f"it was stopped after {minutes:g} minutes. Raise --wait."
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def sbatch(*arguments: str) -> str:
    """What sbatch prints. It raises a `SlurmError` with sbatch's words if that refuses."""
    # Inside an allocation these would override what is asked for.
    environment = {
        name: value
        for name, value in _environment().items()
        if name == "SLURM_CONF" or not name.startswith("SLURM_")
    }
    try:
        done = subprocess.run(
            ["sbatch", *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS_FOR_AN_ANSWER,
        )
    except OSError as error:
        raise SlurmError(f"sbatch: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SlurmError("sbatch timed out") from None
    if done.returncode:
        raise SlurmError(" ".join((done.stderr or done.stdout).split()) or "sbatch failed")
    return done.stdout


class NodeTrials:
    """The jobs bear one name, so that even one whose id never came back can be cancelled."""

    def __init__(self, minutes: float, latency: float) -> None:
        """`latency` is the seconds that a shared file system may take to show a new file."""
        self._queue = RunQueue(f"vlmcal-doctor-{uuid.uuid4().hex[:8]}")
        self._minutes, self._latency = minutes, latency
        self._waiting: dict[str, Attempt] = {}
        self._statuses: dict[str, Status] = {}
        self._ended: dict[str, float] = {}  # when each job was first seen to have ended
        self.findings: list[Finding] = []

    def run(self, attempts: list[Attempt]) -> None:
        try:
            for attempt in attempts:
                self._submit(attempt)
            say(f"Waiting up to {self._minutes:g} minutes for {', '.join(self._waiting)} in SLURM")
            self._wait()
        finally:
            with handling_signals(signal.SIG_IGN):
                self._cancel()

    def _submit(self, attempt: Attempt) -> None:
        own = [f"--job-name={self._queue.name}", f"--output={str(attempt.log).replace('%', '%%')}"]
        own += ["--parsable", "--export=ALL", f"--wrap=exec {shlex.join(attempt.command)}"]
        try:
            printed = sbatch(*attempt.arguments, *own)
        except SlurmError as error:
            attempt.cause, attempt.is_fault = f"SLURM refused its job ({error}).", True
        else:  # a site's wrapper may print a notice first
            self._waiting[printed.strip().rpartition("\n")[2].partition(";")[0]] = attempt

    def _wait(self) -> None:
        deadline, pause, trouble = time.monotonic() + 60 * self._minutes, 0.2, ""
        while self._waiting and time.monotonic() < deadline:
            time.sleep(min(pause, max(0, deadline - time.monotonic())))
            pause = min(1.5 * pause, MOST_SECONDS_BETWEEN_CHECKS)
            try:
                listed, trouble = self._queue.listed(), ""
            except SlurmError as error:
                listed, trouble = None, f"not known to squeue ({error})"
            for job, attempt in list(self._waiting.items()):
                if self._is_over(job, attempt, listed):
                    del self._waiting[job]
        for job, attempt in self._waiting.items():
            state = trouble or self._statuses.get(job, "not listed")
            attempt.cause = (
                f"after {self._minutes:g} minutes its job {job} was {state}, and the doctor gave "
                "it up. Raise --wait, or try when the queue is shorter."
            )
            if job in self._ended:
                self._explain(job, attempt)

    def _is_over(self, job: str, attempt: Attempt, listed: dict[str, Status] | None) -> bool:
        if listed is None:
            return attempt.is_complete
        status = self._statuses[job] = listed.get(job) or self._statuses.get(job) or Status("gone")
        if status.outlook is Outlook.HOPELESS:
            attempt.cause = f"its job {job} will never start: {status}. Correct the cluster file."
            attempt.is_fault = True
            return True
        if job in listed and not status.has_ended:
            return False
        since = self._ended.setdefault(job, time.monotonic())
        if not attempt.is_complete and time.monotonic() - since < self._latency:
            return False
        self._explain(job, attempt)
        return True

    def _explain(self, job: str, attempt: Attempt) -> None:
        status = self._statuses[job]
        ended = f"its job {job} ended" + (f" as {status}" if status.has_ended else "")
        if status.state in BY_CHANCE:
            attempt.cause = f"{ended}. Try again, with a longer --wait if it ran out of time."
        elif attempt.log.exists():
            hint = ", so raise 'max_memory_gb'" if status.state == "OUT_OF_MEMORY" else ""
            attempt.died(ended + hint)
        else:
            attempt.is_fault = True
            attempt.cause = (
                f"{ended}, and wrote nothing in {attempt.log.parent}. Give --results a folder on a "
                "file system that the nodes share."
            )

    def _cancel(self) -> None:
        try:
            self._queue.cancel()
        except SlurmError as error:
            self.findings.append(
                Check("slurm", "the doctor's jobs").fault(
                    f"they could not be cancelled ({error}). Run: scancel --name {self._queue.name}"
                )
            )


@contextmanager
def handling_signals(handler: "signal._HANDLER") -> Iterator[None]:
    """Treat Ctrl-C, a kill and a closed terminal alike, unless they are ignored as under nohup."""
    ending = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [own for own in ending if signal.getsignal(own) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _environment() -> dict[str, str]:
    return os.environ | {"HF_HUB_OFFLINE": "1"}  # as a run's jobs are
