"""A report as text, in 80 columns so that it also reads well in a mail from cron."""

import textwrap
from collections.abc import Iterator

from vlmcal.decider.log.dates import when
from vlmcal.decider.monitoring.findings import KINDS, name_of, percent, with_bounds
from vlmcal.decider.monitoring.reading import ANSWERED, EXPIRED, OVERDUE, UNCLEAR, WAITING
from vlmcal.decider.monitoring.report import DeciderReport, Report

WIDTH = 80
MARKS = {
    "error": "BROKEN",
    "warning": "WARNING",
    "unknown": "UNKNOWN",
    "good": "OK",
    "note": "NOTE",
}
MARGIN = " " * 9


def lines_of(report: Report) -> Iterator[str]:
    yield _wrap(f"Next step: {report.next_step}")
    yield ""
    yield _wrap(f"Question: {report.question!r}")
    yield f"Status: {report.status}"
    if report.since is not None:
        yield f"Decisions before {when(report.since)} are left out."
    for own in report.deciders:
        span = f", {when(own.first)} to {when(own.last)}" if own.first and own.last else ""
        yield f"\nDecider {own.id}, {'in service' if own.in_service else 'retired'}{span}"
        yield from _findings(own, report.next_step)
        if own.decisions:
            yield from _volume(own)
            yield from _measures(own)
    if any(own.decisions for own in report.deciders):
        yield "\nIn brackets are bounds that stay valid however often you look."
        yield "Accuracy counts only the audited photos that the decider answered."


def _findings(own: DeciderReport, next_step: str) -> Iterator[str]:
    """Each step is given once, and none for a retired decider."""
    given = next_step
    for found in own.findings:
        step = found.step if own.in_service and found.step not in given else ""
        given += step
        yield _wrap(found.headline, MARKS[found.level].ljust(len(MARGIN)))
        yield _wrap(f"{step} {found.detail}".strip(), MARGIN)


def _volume(own: DeciderReport) -> Iterator[str]:
    """A retired decider has only its totals."""
    named = {period.start: period for period in own.periods if own.in_service} | {"All": own}
    rows = [[own.unit.capitalize(), "Decisions", "Deferred", "Unfamiliar", "Audits", "Unanswered"]]
    for name, part in named.items():
        audits = sum(part.audits.values())
        shares = (percent(count / part.decisions) for count in (part.deferred, part.unfamiliar))
        unanswered = audits - part.audits[ANSWERED]
        rows.append([name, f"{part.decisions:,}", *shares, f"{audits:,}", f"{unanswered:,}"])
    yield _table(rows)
    words = {WAITING: "waiting", OVERDUE: "overdue", UNCLEAR: "can't tell", EXPIRED: "expired"}
    if counts := [f"{own.audits[s]:,} {word}" for s, word in words.items() if own.audits[s]]:
        yield f"Unanswered: {', '.join(counts)}."


def _measures(own: DeciderReport) -> Iterator[str]:
    for task in own.tasks:
        over_time = [m for m in own.measures if m.task == task and m.periods]
        rows = [[own.unit.capitalize(), *(KINDS[m.kind].capitalize() for m in over_time)]]
        for at, period in enumerate(own.periods if own.in_service else []):
            rows.append([period.start, *(with_bounds(m.periods[at]) for m in over_time)])
        if len(own.tasks) > 1:
            yield f"\nTask {task!r}"
        yield _table([*rows, ["All", *map(with_bounds, over_time)]])
    if by_class := [m for m in own.measures if not m.periods]:
        rows = [[name_of(own, m), f"{m.audited:,}", with_bounds(m)] for m in by_class]
        yield _table([["By class", "Audits", "Share"], *rows])


def _table(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows)
    return "".join(f"\n{'  '.join(line)}" for line in lines)


def _wrap(text: str, start: str = "") -> str:
    indent = " " * len(start)
    return textwrap.fill(
        text, WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )
