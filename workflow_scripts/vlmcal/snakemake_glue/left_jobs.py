"""The SLURM jobs that a killed run has left in the queue, which the next run cancels.

They have stored their work batch by batch. Left alone, they would compute the same requests as
the new run's jobs, and write to the same results.
"""

import json
import time
from pathlib import Path

from vlmcal.atomic import write_atomically
from vlmcal.errors import InputError
from vlmcal.progress import say
from vlmcal.snakemake_glue.slurm_queue import RunQueue, SlurmError

NOTE = ".snakemake/slurm_run.json"
SECONDS_TO_LEAVE = 600


def note(folder: Path, queue: RunQueue) -> None:
    """Keep the run's name, before a job is submitted under it."""
    noted = {"folder": str(folder.resolve()), "name": queue.name, "clusters": [*queue.clusters]}
    write_atomically(folder / NOTE, json.dumps(noted))


def forget(folder: Path) -> None:
    (folder / NOTE).unlink(missing_ok=True)


def cancel(folder: Path) -> None:
    """Cancel the last run's jobs, and wait until they have stopped."""
    if not (folder / NOTE).exists():
        return
    try:
        noted = json.loads((folder / NOTE).read_text())
        if noted["folder"] == str(folder.resolve()):  # a copy's note names the original's jobs
            _empty(RunQueue(noted["name"], noted["clusters"]))
    except (SlurmError, ValueError, KeyError) as error:
        raise InputError(
            f"an earlier run may still have jobs in SLURM's queue ({error}). Run again on a host "
            f"where 'squeue' works. If you know that they have ended, delete {folder / NOTE}."
        ) from None
    forget(folder)


def _empty(queue: RunQueue) -> None:
    def alive() -> list[str]:
        return [job for job, status in queue.listed().items() if not status.has_ended]

    if not (jobs := alive()):
        return
    say(
        f"Cancelling the SLURM jobs that an earlier run left in the queue: {', '.join(jobs)}. "
        "This run goes on from what they have stored."
    )
    deadline, pause = time.monotonic() + SECONDS_TO_LEAVE, 0.5
    while jobs:
        if time.monotonic() > deadline:
            raise SlurmError(f"{', '.join(jobs)} did not stop when cancelled")
        queue.cancel(*jobs)
        time.sleep(pause)
        jobs, pause = alive(), min(2 * pause, 20)
