"""All that a log shows, for the terminal and the server's page alike."""

from dataclasses import dataclass
from pathlib import Path

from vlmcal.decider.log.dates import time_of
from vlmcal.decider.monitoring.figures import DeciderFigures, figures_of
from vlmcal.decider.monitoring.findings import LEVELS, Finding, findings_of
from vlmcal.decider.monitoring.measures import BROKEN, HOLDS, UNPROVEN
from vlmcal.decider.monitoring.reading import read_services
from vlmcal.errors import InputError

FORMAT_VERSION = 1
NO_PROMISE = "no promise"


@dataclass
class DeciderReport(DeciderFigures):
    status: str
    findings: list[Finding]


@dataclass
class Report:
    """`status` and `next_step` are of the deciders in service, which come first in `deciders`."""

    format_version: int
    status: str
    next_step: str
    question: str
    time: float
    since: float | None
    deciders: list[DeciderReport]


def report_on(folder: Path, now: float, since: str | None = None) -> Report:
    start, reports = None if since is None else time_of(since), []
    services = read_services(folder, now, start or 0)
    for own in map(figures_of, reversed(services)):
        status = _worst([promise.status for promise in own.promises])
        reports.append(DeciderReport(**vars(own), status=status, findings=findings_of(own, now)))
    reports.sort(key=lambda own: not own.in_service)
    serving = [own for own in reports if own.in_service]
    # Or a mistyped date would silence a broken promise for good.
    if start is not None and not any(own.decisions for own in serving):
        raise InputError(f"no decider in service has decided since {since}. Give an earlier date.")
    first = min((own.findings[0] for own in serving), key=lambda found: LEVELS.index(found.level))
    status, question = _worst([own.status for own in serving]), services[-1].about["question"]
    return Report(FORMAT_VERSION, status, first.step, question, now, start, reports)


def _worst(statuses: list[str]) -> str:
    return min(statuses, key=[BROKEN, UNPROVEN, NO_PROMISE, HOLDS].index, default=NO_PROMISE)
