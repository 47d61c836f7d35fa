"""Snakemake's SLURM executor, with a status check under which every job comes to an end.

The plug-in still submits the jobs, so its flags and resources keep their meaning.
"""

import asyncio
import dataclasses
import logging
import os
import re
import shlex
import signal
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import snakemake_executor_plugin_slurm as plugin
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from vlmcal.errors import InputError
from vlmcal.planning.cluster import Cluster
from vlmcal.progress import say
from vlmcal.snakemake_glue import left_jobs
from vlmcal.snakemake_glue.relay import QUEUE_NEWS
from vlmcal.snakemake_glue.slurm_queue import Outlook, RunQueue, SlurmError, Status

MOST_SECONDS_BETWEEN_CHECKS = 180  # SLURM usually forgets a finished job after 300
_REMEDIES = {
    "TIMEOUT": " Run again to go on from the store, or raise 'max_hours' or 'shards'.",
    "OUT_OF_MEMORY": " Raise 'max_memory_gb' or --retries.",
}
# Snakemake quotes a job's paths as Python would, and sbatch reads its log's path as a pattern.
_MANGLED = re.compile(r"""\\|%(%|\d*[AabJjNnstux])|'.*["$`]|["$`].*'""")


class Ending(NamedTuple):
    """How a job's latest attempt failed."""

    cause: str
    log: Path | None = None
    by_itself: bool = False  # its command failed, so its log tells more than SLURM does
    final: bool = False  # another attempt would only wait as long, or get round a person's hold


def use_for_slurm(cluster: Cluster, *paths: Path) -> None:
    """Have `executor: slurm` mean this executor, in whatever profile it stands."""
    for path in map(str, paths):
        if _MANGLED.search(path) or not path.isprintable():
            raise InputError(
                f"{path} would not reach a SLURM job as it is written. Use a folder with no "
                "backslash, percent sign or quotation mark in its path."
            )
    Executor.cluster = cluster
    plugins = ExecutorPluginRegistry().plugins
    plugins["slurm"] = dataclasses.replace(plugins["slurm"], executor=Executor)


class Executor(plugin.Executor):  # type: ignore[misc]
    cluster: ClassVar[Cluster]
    next_seconds_between_status_checks: float

    def __init__(self, workflow: Any, logger: Any) -> None:
        self.endings: dict[Any, Ending] = {}
        self._submitted: set[str] = set()
        self._submitting = threading.Lock()
        self._cancelled = False
        self._waits: dict[str, tuple[object, float]] = {}  # what each waits for, and since when
        self._told: set[str] = set()
        super().__init__(workflow, logger)

    @property
    def _queue(self) -> RunQueue:
        return RunQueue(self.run_uuid, sorted(self._submitted_job_clusters))

    def run_jobs(self, jobs: list[Any]) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, _leave_jobs_running)
        for job in jobs:
            named = map(job.resources.get, ("cluster", "clusters", "slurm_cluster"))
            self._submitted_job_clusters.update(filter(None, named))
        left_jobs.note(Path(), self._queue)
        super().run_jobs(jobs)

    def run_job(self, job: Any) -> None:
        if (ending := self.endings.get(job)) and ending.final:
            self._fail(SubmittedJobInfo(job), ending)
            return
        self.endings.pop(job, None)
        with self._submitting:
            if not self._cancelled:
                super().run_job(job)

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """sbatch judges the account. The plug-in's own check fails on a site without accounting."""
        accounts = str(job.resources.get("slurm_account") or "").replace(",", " ").split()
        yield f" -A {shlex.quote(accounts[0])}" if accounts else ""

    def get_partition_arg(self, job: Any) -> str:
        """The site's flags go with it, which leaves `slurm_extra` to the user's profile."""
        return f"{super().get_partition_arg(job)} {job.resources.get('sbatch_flags') or ''}"

    def get_job_exec_suffix(self, job: Any) -> str:
        """A job leaves a receipt, which tells of its success when SLURM has forgotten it."""
        return "" if self.array_jobs else f"touch {shlex.quote(str(self._receipt(job)))}"

    def format_job_exec(self, job: Any) -> str:
        """The plug-in puts this between double quotes, where a shell would expand it."""
        command: str = super().format_job_exec(job)
        if self.executor_settings.pass_command_as_script or self.array_jobs:
            return command
        return re.sub(r"[\\$`]", r"\\\g<0>", command)

    def report_job_submission(self, job_info: SubmittedJobInfo, register_job: bool = True) -> None:
        self._submitted.add(str(job_info.external_jobid))
        super().report_job_submission(job_info, register_job)

    def report_job_error(self, job_info: SubmittedJobInfo, msg: Any = None, **more: Any) -> None:
        """The plug-in reports a refused submission here, followed by the whole command."""
        cause = " ".join(str(msg).partition("sbatch call:")[0].split())
        self.endings[job_info.job] = Ending(cause)
        super().report_job_error(job_info, msg, **more)

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        going_on = []
        if active_jobs:
            async with self.status_rate_limiter:
                going_on = self._check(active_jobs)
        slower = min(self.next_seconds_between_status_checks + 10, MOST_SECONDS_BETWEEN_CHECKS)
        first = self.workflow.executor_settings.init_seconds_before_status_checks
        unchanged = active_jobs and len(going_on) == len(active_jobs)
        self.next_seconds_between_status_checks = min(slower, 5 * first) if unchanged else first
        for job_info in going_on:
            yield job_info

    async def sleep(self) -> None:
        """The end of the run, and Ctrl-C, need not wait for the next check."""
        until = time.monotonic() + self.next_seconds_between_status_checks
        while self.wait and time.monotonic() < until:
            await asyncio.sleep(0.2)

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        """By name, because that list lacks the jobs that are being submitted or checked."""
        self._cancelled = True
        with self._submitting:
            try:
                self._queue.cancel()
            except SlurmError as error:
                say(f"warning: jobs are still in the queue ({error}). The next run cancels them.")

    def shutdown(self) -> None:
        super().shutdown()
        if not self._submitted:
            left_jobs.forget(Path())

    def _check(self, active_jobs: list[SubmittedJobInfo]) -> list[SubmittedJobInfo]:
        """Report the jobs that have ended, and return the others."""
        ids = [str(job_info.external_jobid) for job_info in active_jobs]
        listed: dict[str, Status] = {}
        accounted: dict[str, Status] = {}
        fault = None
        try:
            listed = self._queue.listed()
        except SlurmError as error:
            fault = error
        # In an outage nothing could be cancelled or submitted, so nothing is decided.
        if (missing := [i for i in ids if i not in listed]) and not (fault and fault.is_outage):
            with suppress(SlurmError):
                accounted = self._queue.accounted(missing)
        if fault and not any(i in accounted for i in ids):
            self._bear_with(fault)
            return active_jobs
        self._waits.pop("SLURM", None)
        self._cancel_strays(listed)
        going_on = []
        for job_id, job_info in zip(ids, active_jobs, strict=True):
            status = listed.get(job_id) or accounted.get(job_id)
            if job_id in listed or (status and (fault or status.has_ended)):
                ended = self._follow(job_info, listed.get(job_id) or accounted[job_id])
            else:
                ended = self._follow_unlisted(job_info, surely_gone=not (fault or status))
            if ended:
                self._submitted.discard(job_id)
            else:
                going_on.append(job_info)
        return going_on

    def _follow(self, job_info: SubmittedJobInfo, status: Status) -> bool:
        """Act on a job's state, and return whether that was the end of it."""
        job_id, outlook = str(job_info.external_jobid), status.outlook
        seconds = self._seconds_of(job_id, outlook)
        if outlook is Outlook.DONE:
            return self._succeed(job_info)
        if outlook is Outlook.FAILED:
            cause = f"ended as {status}.{_REMEDIES.get(status.state, '')}"
            return self._end(job_info, cause, by_itself=status.state == "FAILED")
        if outlook is Outlook.HOPELESS:
            remedy = "" if status.is_held_by_slurm else " Fit the cluster file to your site."
            return self._end(job_info, f"could never start, as it was {status}.{remedy}")
        if outlook is Outlook.STUCK and seconds > 60 * self.cluster.max_stuck_minutes:
            cause = f"was {status} for more than 'max_stuck_minutes'."
            return self._end(job_info, cause, final=status.reason.startswith("JobHeld"))
        if outlook is Outlook.QUEUED and seconds > 3600 * self.cluster.max_queue_hours:
            return self._end(job_info, f"was {status} for more than 'max_queue_hours'.", final=True)
        if outlook is not Outlook.RUNNING and status.state != "COMPLETING":
            is_usual = outlook is Outlook.QUEUED
            self._tell_once(f"SLURM job {job_id} is {status}.", is_usual=is_usual)
        return False

    def _follow_unlisted(self, job_info: SubmittedJobInfo, *, surely_gone: bool) -> bool:
        """The same for a job whose end neither the controller nor accounting tells."""
        if self._receipt(job_info.job).exists():
            return self._succeed(job_info)
        seconds = self._seconds_of(str(job_info.external_jobid), "unlisted")
        latency = self.workflow.execution_settings.latency_wait  # for the receipt to show
        if seconds <= (latency if surely_gone else 60 * self.cluster.max_stuck_minutes):
            return False
        return self._end(job_info, "left the queue unfinished, with no state.", by_itself=True)

    def _succeed(self, job_info: SubmittedJobInfo) -> bool:
        self.report_job_success(job_info)
        if not self.executor_settings.keep_successful_logs:
            with suppress(OSError):
                _log_of(job_info).unlink()
        return True

    def _end(self, job_info: SubmittedJobInfo, cause: str, **how: bool) -> bool:
        """Cancel the job first: SLURM may yet requeue it, and it must not run beside its retry."""
        job_id = str(job_info.external_jobid)
        try:
            self._queue.cancel(job_id)
        except SlurmError as error:
            if error.is_outage and self._seconds_of(f"cancelling {job_id}", None) <= (
                60 * self.cluster.max_stuck_minutes
            ):
                return False
        self._fail(job_info, Ending(f"SLURM job {job_id} {cause}", _log_of(job_info), **how))
        return True

    def _fail(self, job_info: SubmittedJobInfo, ending: Ending) -> None:
        self.endings[job_info.job] = ending
        logs = [str(ending.log)] if ending.log else []
        super().report_job_error(job_info, f"{ending.cause} ", aux_logs=logs)

    def _cancel_strays(self, listed: dict[str, Status]) -> None:
        """sbatch can time out after SLURM has taken the job, which is then submitted again."""
        with self._submitting:
            alive = {job_id for job_id, status in listed.items() if not status.has_ended}
            strays = set() if self.array_jobs else alive - self._submitted
        if strays:
            with suppress(SlurmError):  # the next check finds them again
                self._queue.cancel(*sorted(strays))

    def _bear_with(self, fault: SlurmError) -> None:
        self._tell_once(f"SLURM does not answer ({fault}).")
        if self._seconds_of("SLURM", None) > 60 * self.cluster.max_stuck_minutes:
            raise WorkflowError(
                f"SLURM has not answered for more than 'max_stuck_minutes' ({fault}). The jobs "
                "stay in the queue, and their work is stored. Run again when SLURM is back."
            )

    def _seconds_of(self, who: str, condition: object) -> float:
        """How long a condition has held without a break."""
        now = time.monotonic()
        if who not in self._waits or self._waits[who][0] != condition:
            self._waits[who] = (condition, now)
        return now - self._waits[who][1]

    def _tell_once(self, line: str, *, is_usual: bool = False) -> None:
        if line not in self._told:
            self._told.add(line)
            level = logging.INFO if is_usual else logging.WARNING
            self.logger.log(level, line, extra={QUEUE_NEWS: is_usual})

    def _receipt(self, job: Any) -> Path:
        return Path(self.tmpdir) / f"{job.jobid}.{job.attempt}.done"


def _log_of(job_info: SubmittedJobInfo) -> Path:
    return Path((job_info.aux or {})["slurm_logfile"])


def _leave_jobs_running(number: int, frame: object) -> None:
    """Snakemake would hold the folder until every job has ended, which can take days."""
    with suppress(OSError):  # the terminal may be gone
        os.write(2, b"vlmcal: stopped. Its SLURM jobs go on, and their work is stored.\n")
    os._exit(128 + number)
