"""One finding of the report."""

from typing import NamedTuple


class Finding(NamedTuple):
    headline: str
    details: list[str]


def of(count: int, total: int, noun: str) -> str:
    return f"{count} of {total} {noun}{'s' * (total != 1)}"
