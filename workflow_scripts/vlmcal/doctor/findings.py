"""What a check can find, and what all the findings amount to."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

Status = Literal["ok", "not checked", "warning", "fault"]
STATUSES: tuple[Status, ...] = ("ok", "not checked", "warning", "fault")


class Finding(NamedTuple):
    status: Status
    check: str
    subject: str
    text: str  # what was seen; for a fault also the remedy, and for no check the reason


class Check(NamedTuple):
    """One thing to find out about one model, folder or machine."""

    name: str
    subject: str

    def ok(self, text: str) -> Finding:
        return Finding("ok", *self, text)

    def not_made(self, reason: str) -> Finding:
        return Finding("not checked", *self, reason)

    def warning(self, text: str) -> Finding:
        """For what may cost time, but does not stop a run."""
        return Finding("warning", *self, text)

    def fault(self, text: object) -> Finding:
        return Finding("fault", *self, str(text))


def closing_line(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.status for finding in findings)
    found = _counted(counts["fault"], "fault") if counts["fault"] else "No fault"
    if counts["warning"]:
        found += f" and {_counted(counts['warning'], 'warning')}"
    if counts["not checked"]:
        unmade = _counted(counts["not checked"], "check")
        return f"{found} so far, but {unmade} could not be made, and may hide more."
    if counts["fault"] or counts["warning"]:
        return f"{found} in {_counted(counts.total(), 'check')}."
    return f"All {counts['ok']} checks passed."


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
