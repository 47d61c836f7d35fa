"""A log's times, which are seconds since 1970, as people read and type them on this machine."""

from datetime import datetime

from vlmcal.errors import InputError


def when(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}"


def time_of(date: str) -> float:
    try:
        return datetime.fromisoformat(date.strip()).timestamp()
    except (ValueError, OverflowError):
        raise InputError(
            f"{date!r} is not a date. Write it as 2026-03-31, or as '2026-03-31 14:00'."
        ) from None
