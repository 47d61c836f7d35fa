"""Ask SLURM about the jobs of one run, say what each state means, and cancel them."""

import os
import re
import subprocess
from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import NamedTuple

SECONDS_FOR_AN_ANSWER = 60
_UNREACHABLE = re.compile("Unable to contact slurm controller|timed out|Zero Bytes", re.IGNORECASE)
_FAILED = {
    *["BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"],
    *["REVOKED", "TIMEOUT", "LAUNCH_FAILED", "RECONFIG_FAIL"],
}
_HELD_BY_SLURM = {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
_RUNNING = {"RUNNING", "RESIZING", "SIGNALING"}
_QUEUED = {
    *["PENDING", "CONFIGURING", "POWER_UP_NODE", "REQUEUED", "REQUEUE_FED", "EXPEDITING"],
    *["STAGE_OUT", "STOPPED", "SUSPENDED"],
}
_HOLD_BY_SLURM = re.compile(r"requeued.(in.)?held|JobHoldMaxRequeue|ReservationDeleted")
# Limits on a single job. Those on a user or a group lift when other jobs end.
_NEVER_MET = re.compile(
    r"BadConstraints|DependencyNeverSatisfied|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|Partition(Config|TimeLimit)|MaxMemPerLimit|QOSMin\w+|(QOS|Assoc)Max\w+Per(Job|Node)\w*"
)


class SlurmError(Exception):
    """One of SLURM's commands failed."""

    @property
    def is_outage(self) -> bool:
        return bool(_UNREACHABLE.search(str(self)))


class Outlook(Enum):
    DONE = auto()
    FAILED = auto()
    HOPELESS = auto()  # still in the queue, but it will never start
    RUNNING = auto()
    QUEUED = auto()
    STUCK = auto()  # it goes on in a moment, or only when a person steps in


class Status(NamedTuple):
    """A job's state as SLURM prints it, with what else `squeue` tells."""

    printed: str
    reason: str = ""
    account: str = ""
    partitions: str = ""

    def __str__(self) -> str:
        telling = self.reason not in ("", "None") and self.state not in _FAILED
        return f"{self.printed} ({self.reason})" if telling else self.printed

    @property
    def state(self) -> str:
        """`sacct` adds who cancelled a job, and ends a word that it cuts short with a plus."""
        word = self.printed.partition(" ")[0]
        if word.endswith("+"):
            known = sorted(_FAILED | _HELD_BY_SLURM | _RUNNING | _QUEUED)
            return next((state for state in known if state.startswith(word[:-1])), word)
        return word

    @property
    def outlook(self) -> Outlook:
        if self.state == "COMPLETED":
            return Outlook.DONE
        if self.state in _FAILED:
            return Outlook.FAILED
        if self.is_held_by_slurm or (self.state == "PENDING" and self._never_starts()):
            return Outlook.HOPELESS
        if self.state in _RUNNING:
            return Outlook.RUNNING
        if self.state in _QUEUED and not self.reason.startswith("JobHeld"):
            return Outlook.QUEUED
        return Outlook.STUCK  # held by a person, COMPLETING, or a state of a later SLURM

    @property
    def has_ended(self) -> bool:
        return self.outlook in (Outlook.DONE, Outlook.FAILED)

    @property
    def is_held_by_slurm(self) -> bool:
        requeued = self.state == "PENDING" and _HOLD_BY_SLURM.search(self.reason)
        return self.state in _HELD_BY_SLURM or bool(requeued)

    def _never_starts(self) -> bool:
        if self.reason == "InvalidAccount" and self.account == "(null)":
            return False  # a cluster without accounts can show this for jobs that then start
        # With several partitions, the reason speaks for only one of them.
        return bool(_NEVER_MET.fullmatch(self.reason)) and "," not in self.partitions


class RunQueue(NamedTuple):
    """The jobs that bear one run's name. No other job is looked at or cancelled."""

    name: str
    clusters: Collection[str] = ()

    def listed(self) -> dict[str, Status]:
        """What the controller knows. It forgets a job some minutes after its end."""
        everywhere = ["--all", "--federation", "--array", "--states=all"]
        return _statuses(self._call("squeue", *everywhere, "--noheader", "--format=%i|%T|%r|%a|%P"))

    def accounted(self, jobs: Iterable[str]) -> dict[str, Status]:
        """What accounting knows, where a site has it. It can lag behind the controller."""
        form = ["-X", "--parsable2", "--noheader", "--format=JobID,State"]
        return _statuses(self._call("sacct", *form, "--jobs", ",".join(jobs)))

    def cancel(self, *jobs: str) -> None:
        """Cancel these jobs, or else all of the run's."""
        self._call("scancel", *jobs, by_name=not jobs)

    def _call(self, program: str, *arguments: str, by_name: bool = True) -> str:
        where = [f"--clusters={','.join(self.clusters)}"] if self.clusters else []
        command = [program, *where, *(["--name", self.name] if by_name else []), *arguments]
        # A user's defaults, such as $SQUEUE_PARTITION, would hide jobs.
        defaults = ("SQUEUE_", "SACCT_", "SCANCEL_")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(defaults)}
        try:
            done = subprocess.run(
                command,
                env=environment,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=SECONDS_FOR_AN_ANSWER,
                start_new_session=True,  # out of the reach of Ctrl-C
            )
        except OSError as error:
            raise SlurmError(f"{program}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise SlurmError(f"{program} timed out") from None
        if done.returncode:
            raise SlurmError(" ".join(done.stderr.split()) or f"{program} failed")
        return done.stdout


def _statuses(printed: str) -> dict[str, Status]:
    """A requeued job's last row counts. In a federation, so does the sibling that was kept."""
    found: dict[str, Status] = {}
    for line in printed.splitlines():
        job, *fields = (field.strip() for field in line.split("|"))
        if fields and not (job in found and fields[0] == "REVOKED"):
            found[job] = Status(*fields[:4])
    return found
