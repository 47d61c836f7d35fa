"""Inside Snakemake's process, tell `vlmcal run` what happens, as one line of JSON for each event.

This is a handler on Snakemake's logger, which gets the events that a logger plug-in would. A
plug-in gets them later and in another thread, with no way to the plan or the graph of jobs.
"""

import io
import json
import logging
import os
import sys
from contextlib import suppress
from typing import Any, ClassVar, TextIO

from snakemake.logging import LogEvent, logger

from vlmcal.planning.plan import Plan
from vlmcal.planning.workload import Workload
from vlmcal.progress import WATCHED
from vlmcal.snakemake_glue import failures
from vlmcal.snakemake_glue.outline import outline

QUEUE_NEWS = "is_queue_news"  # marks a record that tells why a job has not started
# What Snakemake says of any failed job, for which `failures.py` has the cause.
_ECHOES = ("CalledProcessError in file", "Exiting because a job", "At least one job did not")


class Relay(logging.Handler):
    current: ClassVar["Relay | None"] = None  # only a watched run has one

    def __init__(self, output: int, events: int) -> None:
        """From now on, all that Snakemake and its jobs print goes to the file `output`."""
        super().__init__()
        self._events, self._terminal = events, os.fdopen(os.dup(2), "w", errors="replace")
        self._workflow: Any = None
        self._planned: tuple[Plan, Workload] | None = None
        self._jobs: dict[int, Any] | None = None
        os.dup2(output, 2)
        self.send("watching")

    def send(self, event: str, **facts: Any) -> None:
        with suppress(OSError):  # a run must not fail because it cannot be shown
            os.write(self._events, f"{json.dumps({'event': event, **facts})}\n".encode())

    def attach(self, workflow: Any) -> None:
        """Only once Snakemake has set its logger up, which drops all other handlers."""
        self._workflow = workflow
        logger.addHandler(self)
        output, sys.stderr = sys.stderr, _Said(self, sys.stderr, self._terminal)
        # Libraries that are already imported, such as the Hub's, hold on to the old stream.
        for library in logging.root.manager.loggerDict.values():
            for handler in getattr(library, "handlers", ()) if library is not logger else ():
                if getattr(handler, "stream", None) is output:
                    handler.stream = sys.stderr

    def follow(self, plan: Plan, workload: Workload) -> None:
        self._planned = (plan, workload)
        os.environ[WATCHED] = "1"  # for the jobs

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._tell(record)
        except Exception:
            self.handleError(record)

    def _tell(self, record: logging.LogRecord) -> None:
        # The graph is complete once there is a scheduler, which then logs before it starts a job.
        if self._jobs is None and self._workflow.scheduler is not None:
            self._send_outline()
        facts, text = vars(record), record.getMessage().strip()
        event = facts.get("event")
        if event == LogEvent.JOB_STARTED:
            for number, job in self._watched(facts["jobs"]):
                self._send_start(number, job)
        elif event == LogEvent.JOB_FINISHED:
            for number, _ in self._watched([facts["job_id"]]):
                self.send("finished", job=number)
        elif event in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR):
            failed = facts.get("job_error_info", [facts])
            for number, job in self._watched([own["jobid"] for own in failed]):
                self._send_failure(number, job)
        elif record.levelno >= logging.ERROR:
            if not any(echo in text for echo in _ECHOES):
                self.send("error", text=text)
        elif facts.get(QUEUE_NEWS):
            self.send("queue", text=text)
        elif record.levelno >= logging.WARNING or record.module == "conda":  # which is slow
            self.send("said", text=text)

    def _send_outline(self) -> None:
        assert self._planned is not None
        self._jobs, dag = {}, self._workflow.dag
        is_cached = self._workflow.workflow_settings.cache is not None
        found = outline(dag, *self._planned, is_cached=is_cached)
        listed = {job["id"] for job in found["jobs"]}
        self._jobs = {dag.jobid(job): job for job in dag.jobs if dag.jobid(job) in listed}
        self.send("outline", **found)

    def _watched(self, numbers: list[Any]) -> list[tuple[int, Any]]:
        """The jobs that the outline has, among these jobs and groups of jobs."""
        jobs = self._jobs or {}
        groups = (own for own in [*self._workflow.scheduler.running] if own.is_group())
        members = [job.jobid for group in groups if group.jobid in numbers for job in group.jobs]
        return [(number, jobs[number]) for number in (*numbers, *members) if number in jobs]

    def _send_start(self, number: int, job: Any) -> None:
        assert self._planned is not None
        log, stale = self._planned[0].folder / str(job.log[0]), None
        with suppress(OSError):
            stale = log.stat().st_mtime_ns
        is_local = bool(self._workflow.local_exec or job.is_local)
        self.send("started", job=number, log=str(log), stale=stale, is_local=is_local)

    def _send_failure(self, number: int, job: Any) -> None:
        assert self._planned is not None
        scheduler = self._workflow.scheduler
        # At its end Snakemake logs each failure again.
        if any(own is job or (own.is_group() and job in own.jobs) for own in [*scheduler.running]):
            text = "".join(failures.describe(job, scheduler, self._planned[0]))
            self.send("failed", job=number, text=text, is_retried=job.attempt <= job.restart_times)


class _Said(io.TextIOBase):
    """Stands in for `sys.stderr`. What is printed beside Snakemake's logger is for the user."""

    def __init__(self, relay: Relay, output: TextIO, terminal: TextIO) -> None:
        self._relay, self._output, self._terminal = relay, output, terminal
        self._unfinished = ""

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._terminal.encoding

    def isatty(self) -> bool:
        return self._terminal.isatty()

    def fileno(self) -> int:
        return self._terminal.fileno()

    def write(self, text: str) -> int:
        draws = text.startswith(("\r", "\x1b[A")) or not (self._unfinished + text).strip()
        with suppress(OSError):
            if draws and self.isatty():  # the bar of a download, while the plan is made
                print(text, end="", file=self._terminal, flush=True)
            else:
                print(text, end="", file=self._output, flush=True)
        if not draws:
            self._unfinished += text
        if self._unfinished.endswith("\n"):
            said, self._unfinished = self._unfinished.rstrip("\n"), ""
            self._relay.send("said", text=said)
        return len(text)
