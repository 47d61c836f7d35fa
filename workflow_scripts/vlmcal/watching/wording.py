"""The words for a run's outline, for the state of its stages, and for its findings."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vlmcal.errors import InputError, bullets
from vlmcal.watching.stages import Stage, State, WatchedJob, place_of, stage_of

MOST_REASONS = 6
FOLLOWS = "an earlier stage runs again"
# The reasons of `vlmcal plan`, less the names of rules, so that stages can share a reason.
_PLAINER = {
    r"(the data|the imported files) changed for \w+": r"\1 changed",
    r"(.+) changed for \w+": r"settings changed (\1)",
    r"the code of \w+ changed": "the code changed",
    r"\w+ would now read other files": "the inputs are other files now",
    r"follows another job": FOLLOWS,
    r"forced": "a flag forces it",
}
FINDINGS_FILE, FINDINGS_VERSION = "report.findings.json", 1


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(1, round(seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return (
        f"{minutes} min" if minutes >= 10 else f"{minutes} min {rest} s" if minutes else f"{rest} s"
    )


def outline_lines(outline: dict[str, Any]) -> Iterator[str]:
    """What is reused, and why the rest runs."""
    requests, reused = outline["requests"], Counter(map(stage_of, outline["reused"]))
    kept = [f"{counted(requests['stored'], 'model request')} from the store"]
    kept = kept if requests["stored"] else []
    if reused:
        kept.append(f"the results of {counted(reused.total(), 'job')}")
        kept[-1] += f" ({_stages(reused)})" if outline["jobs"] else ""
    yield f"Reusing {', and '.join(kept)}." if kept else "There is nothing to reuse yet."
    if not outline["jobs"]:
        return
    by_reason: dict[str, Counter[str]] = defaultdict(Counter)
    for job in sorted(outline["jobs"], key=lambda job: place_of(stage_of(job["rule"]))):
        by_reason[_plainer(job["why"])][stage_of(job["rule"])] += 1
    causes_first = sorted(by_reason, key=lambda why: why == FOLLOWS)
    reasons = [f"{_stages(by_reason[why])}: {why}" for why in causes_first]
    asked = f", with {counted(requests['to_compute'], 'model request')}"
    yield (
        f"Running {counted(len(outline['jobs']), 'job')}{asked if requests['to_compute'] else ''}:"
        f"{bullets(reasons, MOST_REASONS)}"
    )
    if len(reasons) > MOST_REASONS:
        yield "'vlmcal plan' lists every reason."
    if outline["is_cached"]:
        yield "A job whose result is in the cache takes it from there instead."


def _plainer(why: str) -> str:
    for pattern, words in _PLAINER.items():
        if found := re.fullmatch(pattern, why):
            return found.expand(words)
    return why


def _stages(jobs: Counter[str]) -> str:
    return ", ".join(stage.lower() for stage in sorted(jobs, key=place_of))


def stage_status(stage: Stage, now: float) -> str:
    """Its time left if there is a basis for that, and otherwise only what is known."""
    if stage.is_done:
        return f"done in {duration(spent)}" if (spent := stage.spent(now)) else "done"
    parts = []
    if failed := stage.having(State.FAILED):
        parts.append(f"{len(failed)} failed")
    if stage.is_abandoned:
        return ", ".join(parts) or ("unfinished" if stage.spent(now) else "not run")
    if left := stage.left(now):
        parts.append(f"{'at least' if left.is_partial else 'about'} {duration(left.seconds)} left")
    elif stage.having(State.RUNNING):
        parts.append(f"{duration(stage.spent(now))} so far")
    if queued := stage.having(State.QUEUED):
        parts.append(f"{len(queued)} queued")
    return ", ".join(parts) or "waiting"


def job_status(job: WatchedJob, now: float) -> str:
    """For a job that tells of its own progress."""
    assert job.step is not None
    left = f", about {duration(seconds)} left" if (seconds := job.told_left(now)) else ""
    return f"{job.step.done:,}/{job.step.total:,} {job.step.unit}{left}"


def stage_line(stage: Stage, now: float) -> str:
    if stage.is_done:
        return f"{stage.name}: {counted(len(stage.jobs), 'job')} {stage_status(stage, now)}"
    done = f"{len(stage.having(State.DONE))} of {counted(len(stage.jobs), 'job')} done"
    share = f" ({int(100 * stage.share_done())}% of the work)" if stage.share_done() else ""
    return f"{stage.name}: {done}{share}, {stage_status(stage, now)}"


def findings_lines(folder: Path) -> list[str]:
    """The report's first screen, with the warnings that qualify it first."""
    file = folder / FINDINGS_FILE
    try:
        found = json.loads(file.read_bytes())
        if found["format_version"] > FINDINGS_VERSION:
            raise InputError(f"{file} was written by a newer vlmcal. Upgrade to read it.")
        answers = [f"{own['question'] or ''} {own['answer']}".strip() for own in found["findings"]]
        sections = {
            "Before you read on": [*found["warnings"]],
            "Findings": answers,
            "What the data cannot tell": [*found["limits"]],
        }
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{file} is missing or damaged. Delete it, and run again.") from None
    return [
        line
        for heading, sentences in sections.items()
        if sentences
        for line in (heading, *(f"  - {sentence}" for sentence in sentences))
    ]
