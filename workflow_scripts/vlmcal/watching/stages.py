"""A run's jobs, grouped into stages, and the time that each stage has left."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from vlmcal.names import SHARING_RULES
from vlmcal.progress import Step

JUDGING = "Judging"
# In the order in which they are shown. A rule that is not here is a stage of its own.
STAGES = {
    "Reading data": ["ingest", "duplicates", "label", "sheet", "import_outputs"],
    "Preparing images": ["preprocess"],
    "Asking models": ["ask", *SHARING_RULES, "measure"],
    "Reading replies": ["parse", "features", "states", "timings", "rivals"],
    JUDGING: ["judge", "llm_judge", "judge_import", "cluster"],
    "Scoring": ["score", "corrections"],
    "Calibrating": ["calibrate", "calibrate_imports", "fit_heads", "apply_heads"],
    "Statistics": ["statistics", "published", "probe", "views"],
    "Tables": ["table"],
    "Figures": ["figure"],
    "Report": ["report"],
}


def stage_of(rule: str) -> str:
    return next((stage for stage, rules in STAGES.items() if rule in rules), rule)


def place_of(stage: str) -> int:
    return [*STAGES, stage].index(stage)


class State(Enum):
    WAITING = auto()  # for other jobs
    QUEUED = auto()  # on a cluster
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()


@dataclass
class WatchedJob:
    id: int
    rule: str
    name: str
    kind: str  # jobs of one kind work at about the same pace
    size: int = 1  # a model job's requests
    earlier_seconds: float | None = None  # what the timings of earlier runs foretell
    state: State = State.WAITING
    began: float = 0.0
    seconds: float | None = None  # that it took
    step: Step | None = None  # the last that it told of its own progress
    step_time: float = 0.0

    def told_left(self, now: float) -> float | None:
        """The job's own estimate, counted down. One that has run out is no estimate."""
        if self.state is not State.RUNNING or self.step is None or self.step.left is None:
            return None
        left = self.step.left - (now - self.step_time)
        return 0.0 if self.step.done == self.step.total else left if left > 0 else None


class TimeLeft(NamedTuple):
    seconds: float
    is_partial: bool  # it leaves out some work, or a wait in the queue


@dataclass
class Stage:
    name: str
    jobs: list[WatchedJob] = field(default_factory=list)
    is_abandoned: bool = False  # the run has ended, so nothing more will come of it
    _running: int = 0
    _most_at_once: int = 0
    _busy_since: float = 0.0
    _busy_before: float = 0.0

    def having(self, *states: State) -> list[WatchedJob]:
        return [job for job in self.jobs if job.state in states]

    @property
    def is_done(self) -> bool:
        return all(job.state is State.DONE for job in self.jobs)

    def move(self, job: WatchedJob, state: State, now: float) -> None:
        self._busy_before, self._busy_since = self.spent(now), now
        if job.state is State.RUNNING:
            self._running -= 1
            job.seconds = now - job.began if state is State.DONE else None
        if state is State.RUNNING:
            self._running += 1
            self._most_at_once = max(self._most_at_once, self._running)
            job.began = now
        job.state, job.step = state, None

    def spent(self, now: float) -> float:
        """The seconds for which any of its jobs has been running."""
        return self._busy_before + (now - self._busy_since if self._running else 0)

    def share_done(self) -> float:
        done: float = sum(job.size for job in self.having(State.DONE))
        if not self._works_in_rounds:
            done += sum(j.size * j.step.done / j.step.total for j in self.jobs if j.step)
        return done / sum(job.size for job in self.jobs)

    def left(self, now: float) -> TimeLeft | None:
        """None until something has been timed. One model's pace says nothing of another's."""
        paces = self._paces(now)
        to_do = self.having(State.WAITING, State.QUEUED, State.RUNNING)
        each = [self._left_of(job, paces.get(job.kind), now) for job in to_do]
        known = [seconds for seconds in each if seconds is not None]
        if not (self._most_at_once and any(known)):
            return None
        is_open = self.having(State.QUEUED) or (
            self._works_in_rounds and any(j.step for j in to_do)
        )
        seconds = max(sum(known) / self._most_at_once, *known)
        return TimeLeft(seconds, is_partial=bool(is_open) or None in each)

    @property
    def _works_in_rounds(self) -> bool:
        """A judge knows the size of the round that it is in, but not how many follow."""
        return self.name == JUDGING

    def _paces(self, now: float) -> dict[str, float]:
        """The seconds for one unit of size, by the kind of job."""
        seconds, sizes = defaultdict[str, float](float), defaultdict[str, int](int)
        for job in self.jobs:
            told = None if self._works_in_rounds else job.told_left(now)
            if (whole := job.seconds if told is None else now - job.began + told) is not None:
                seconds[job.kind] += whole
                sizes[job.kind] += job.size
        return {kind: seconds[kind] / size for kind, size in sizes.items()}

    @staticmethod
    def _left_of(job: WatchedJob, pace: float | None, now: float) -> float | None:
        if (told := job.told_left(now)) is not None:
            return told
        if (whole := job.earlier_seconds if pace is None else pace * job.size) is None:
            return None
        left = whole - (now - job.began if job.state is State.RUNNING else 0)
        return left if left > 0 else None


def stages_of(jobs: list[WatchedJob]) -> dict[str, Stage]:
    stages = {name: Stage(name) for name in sorted({stage_of(j.rule) for j in jobs}, key=place_of)}
    for job in jobs:
        stages[stage_of(job.rule)].jobs.append(job)
    return stages
