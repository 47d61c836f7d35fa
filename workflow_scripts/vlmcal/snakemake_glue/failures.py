"""End a failed run with its failed jobs, each one's cause, and its log."""

import atexit
import re
import time
from pathlib import Path
from typing import Any

from vlmcal.errors import bullets
from vlmcal.planning.plan import Plan
from vlmcal.progress import say

MOST_BYTES_READ = 200_000
MOST_LINES_OF_A_CAUSE = 6
_STARTED = time.time() - 2  # a file system's clock can be coarser than this one
# The first kind that a log has counts: our error, Python's, or that of a shell or of SLURM.
_ERRORS = [
    re.compile(r"^vlmcal: (.+(?:\n {2}- .+)*)", re.MULTILINE),
    re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n|\n)+(\S.*)", re.MULTILINE),
    re.compile(r"^(?!srun: error: \S+ task)(.*(?:\berror:|: not found).*)", re.MULTILINE),
]


def list_at_exit(workflow: Any, plan: Plan) -> None:
    """Snakemake's `onerror` comes too early: more of its own lines follow."""
    atexit.register(_list_failed_jobs, workflow, plan)


def error_in(log: str) -> str | None:
    """The error with which a job's log ends."""
    for pattern in _ERRORS:
        if found := pattern.findall(log):
            return "\n    ".join(found[-1].splitlines()[:MOST_LINES_OF_A_CAUSE])
    return None


def describe(failed: Any, scheduler: Any, plan: Plan) -> list[str]:
    """The name, cause and log of a failed job, or of each job of a failed group."""
    ending = getattr(scheduler.get_executor(failed), "endings", {}).get(failed)
    return [
        _describe(job, ending, plan) for job in (failed.jobs if failed.is_group() else [failed])
    ]


def _list_failed_jobs(workflow: Any, plan: Plan) -> None:
    scheduler = workflow.scheduler
    if not (scheduler and scheduler.failed):
        return
    described = [text for job in scheduler.failed for text in describe(job, scheduler, plan)]
    count = "1 job" if len(described) == 1 else f"{len(described)} jobs"
    say(f"\nvlmcal: {count} failed. Finished work is kept.{bullets(sorted(described))}")


def _describe(job: Any, ending: Any, plan: Plan) -> str:
    """`ending` is what the SLURM executor knows of a job that ran there."""
    own = [plan.folder / str(log) for log in job.log]
    if ending and not ending.log:  # it was never submitted
        own = []
    logs = [*own, *([ending.log] if ending and ending.log else [])]
    texts = {log: text for log in logs if (text := _tail(log))}
    errors = ((error, log) for log, text in texts.items() if (error := error_in(text)))
    # Snakemake leaves an empty log for a job that never started, so one with text is preferred.
    silent = next(iter(texts), None) or next(filter(Path.exists, reversed(logs)), None)
    cause, log = next(errors, (None, silent))
    if ending and not (cause and ending.by_itself):
        cause = ending.cause
    cause = cause or "its log names no error. It may have been killed, as for lack of memory."
    return f"{name_of(job, plan)}: {cause}" + (f"\n    Log: {log}" if log else "")


def name_of(job: Any, plan: Plan) -> str:
    wildcards = dict(job.wildcards.items())
    about = [plan.jobs_of(wildcards["digest"])[0].model] if "digest" in wildcards else []
    about = about or [f"{name} {value}" for name, value in wildcards.items()]
    return f"{job.rule.name} ({', '.join(about)})" if about else str(job.rule.name)


def _tail(log: Path) -> str | None:
    """The end of a log, unless it is missing or an earlier run wrote it."""
    try:
        if log.stat().st_mtime < _STARTED:
            return None
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - MOST_BYTES_READ))
            return file.read().decode(errors="replace")
    except OSError:
        return None
