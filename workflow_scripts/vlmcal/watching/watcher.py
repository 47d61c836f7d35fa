"""Turn a run's events and its jobs' logs into what the user sees.

`snakemake_glue/relay.py` sends the events. Each is a method here, named `on_<event>`.
"""

import re
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

from vlmcal.progress import Step
from vlmcal.watching.logs import OWN_WARNINGS, JobLog, is_warning, messages_in
from vlmcal.watching.screen import Screen
from vlmcal.watching.stages import Stage, State, WatchedJob, stage_of, stages_of
from vlmcal.watching.wording import duration, outline_lines, stage_line

# Without bars, a silence is broken after the first of these, and then ever more rarely.
FIRST_SILENCE, LONGEST_SILENCE = 30, 900
SECONDS_BETWEEN_REMOTE_READS = 5  # to spare a cluster's file system
MOST_FAILURES_SHOWN = 5  # as they happen. The run ends with a list of them all
MOST_LAST_LINES = 20
ERROR = "vlmcal: "
TIME_OR_PROCESS = r"\d\d:\d\d:\d\d[.,\d]*|pid=\d+"  # which a library's logger puts in each line


class Watcher:
    def __init__(self, screen: Screen, clock: Callable[[], float] = monotonic) -> None:
        self._screen, self._clock = screen, clock
        self.is_watching = False  # it is not, if the flags ask for Snakemake's own output
        self.is_stopping = False
        self.outline: dict[str, Any] | None = None
        self.has_run_jobs = False
        self._stages: dict[str, Stage] = {}
        self._jobs: dict[int, WatchedJob] = {}
        self._logs: dict[int, JobLog] = {}
        self._remote_logs: list[JobLog] = []
        self._said: set[str] = set()
        self._errors: list[str] = []
        self._failures = 0
        self._latest = ""  # news that is shown only to break a silence
        self._began = self._last_line = self._last_remote_read = clock()
        self._silence = FIRST_SILENCE

    def take(self, event: dict[str, Any]) -> None:
        getattr(self, f"on_{event.pop('event')}")(**event)

    def on_watching(self) -> None:
        self._screen.leave_bars()
        self.is_watching, self.outline, self._stages = True, None, {}
        self._say_once("Planning the run...")

    def on_said(self, text: str) -> None:
        """Planning, or Snakemake's own process, has printed this."""
        if text.lstrip("\n").startswith(ERROR):
            self.on_error(text.lstrip("\n"))
        elif Step.read(text) and not self._screen.has_bars:
            self._latest = text
        elif text.startswith(OWN_WARNINGS) or not self.is_stopping:  # not Ctrl-C's traceback
            self._say_once(text)

    def on_error(self, text: str) -> None:
        """Errors wait for the end, where the reader looks."""
        if text not in self._errors and (text.startswith(ERROR) or not self.is_stopping):
            self._errors.append(text)

    def on_queue(self, text: str) -> None:
        """Each reason for waiting is shown once, for the first job that has it."""
        self._say_once(text, varying=r"job \S+")
        self._latest = text

    def on_outline(self, **outline: Any) -> None:
        self.outline, self._latest = outline, ""
        jobs = [WatchedJob(**{k: v for k, v in j.items() if k != "why"}) for j in outline["jobs"]]
        self._jobs, self._stages = {job.id: job for job in jobs}, stages_of(jobs)
        if jobs or outline["has_report"]:
            self._say("\n".join(outline_lines(outline)))
        self.has_run_jobs |= bool(jobs)

    def on_started(self, job: int, log: str, stale: int | None, is_local: bool) -> None:
        self._logs[job] = JobLog(Path(log), stale)
        if not is_local:
            self._remote_logs.append(self._logs[job])
        self._move(job, State.RUNNING if is_local else State.QUEUED)

    def on_finished(self, job: int) -> None:
        stage = self._end(job, State.DONE)
        if stage.is_done and not self._screen.has_bars:
            self._say(stage_line(stage, self._clock()))

    def on_failed(self, job: int, text: str, is_retried: bool) -> None:
        self._end(job, State.WAITING if is_retried or self.is_stopping else State.FAILED)
        self._failures += 1
        # If nothing else is left, the run is about to end with the same words.
        others = (own.state in (State.RUNNING, State.QUEUED) for own in self._jobs.values())
        is_news = is_retried or any(others) or not self._is_last_of_its_stage(job)
        if is_news and self._failures <= MOST_FAILURES_SHOWN and not self.is_stopping:
            self._say(f"{'Failed, and is tried again' if is_retried else 'Failed'}: {text}")

    def look(self) -> None:
        """Read the running jobs' logs, and bring the screen up to date."""
        now = self._clock()
        is_remote_turn = now - self._last_remote_read >= SECONDS_BETWEEN_REMOTE_READS
        self._last_remote_read = now if is_remote_turn else self._last_remote_read
        for job in self._logs:
            if is_remote_turn or not self._remote_logs:
                self._read_log(job)
        if self.is_stopping and self.is_watching:
            self._say_once("Stopping. Jobs that are running on this machine end first.")
        self._screen.draw(self._stages.values(), now)
        is_silent = self.is_watching and now - self._last_line >= self._silence
        if is_silent and not self._screen.has_bars:
            self._silence = min(2 * self._silence, LONGEST_SILENCE)
            self._say(f"After {duration(now - self._began)}: {self._state(now)}")

    def close(self) -> None:
        for log in self._remote_logs:  # a network file system can show the last lines late
            self._warn(messages_in(log.read() or ""))
        for stage in self._stages.values():
            stage.is_abandoned = True
        self._screen.draw(self._stages.values(), self._clock())
        self._screen.leave_bars()

    def explain_failure(self, output: str) -> None:
        """Show the errors, with those that only the whole output has, as when the disk is full."""
        told = "\n".join(self._errors)
        own = dict.fromkeys(text for text in messages_in(output) if text.startswith(ERROR))
        untold = [text for text in own if text.partition("\n")[0].removeprefix(ERROR) not in told]
        errors = [*untold[:MOST_FAILURES_SHOWN], *self._errors]
        if not (errors or self.is_stopping):
            last = output.strip().splitlines()[-MOST_LAST_LINES:]
            errors = ["\n    ".join([f"{ERROR}Snakemake stopped. Its last lines were:", *last])]
        for error in errors:
            self._say(f"\n{error}")

    def _is_last_of_its_stage(self, job: int) -> bool:
        return not self._stage_of(job).having(State.WAITING)

    def _stage_of(self, job: int) -> Stage:
        return self._stages[stage_of(self._jobs[job].rule)]

    def _move(self, job: int, state: State) -> None:
        self._stage_of(job).move(self._jobs[job], state, self._clock())

    def _end(self, job: int, state: State) -> Stage:
        if log := self._logs.pop(job, None):
            self._warn(messages_in(log.read() or ""))
        self._move(job, state)
        self._latest = ""
        return self._stage_of(job)

    def _read_log(self, job: int) -> None:
        if (printed := self._logs[job].read()) is None:
            return
        if self._jobs[job].state is State.QUEUED:
            self._move(job, State.RUNNING)
            self._latest = ""
        messages = messages_in(printed)
        self._warn(messages)
        for step in filter(None, map(Step.read, messages)):
            self._jobs[job].step, self._jobs[job].step_time = step, self._clock()

    def _warn(self, messages: list[str]) -> None:
        for message in filter(is_warning, messages):
            self._say_once(message)

    def _state(self, now: float) -> str:
        busy = (own for own in self._stages.values() if own.having(State.RUNNING, State.QUEUED))
        state = "; ".join(stage_line(stage, now) for stage in busy)
        state = state or ("running" if self.outline else "still planning or downloading")
        return f"{state}. {self._latest}".strip()

    def _say_once(self, message: str, varying: str = TIME_OR_PROCESS) -> None:
        key = message if message.startswith(OWN_WARNINGS) else re.sub(varying, "", message)
        key = key.removeprefix("warning: ")  # a library's line has that only in a job
        if key not in self._said:
            self._said.add(key)
            self._say(message)

    def _say(self, message: str) -> None:
        self._last_line = self._clock()
        self._screen.say(message)
