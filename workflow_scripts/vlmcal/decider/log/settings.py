"""What the user sets for a log. It is stored there, so a forgotten flag deletes no photo."""

from typing import NamedTuple


class Settings(NamedTuple):
    """None keeps what the log has."""

    audit_share: float | None = None
    keep_days: float | None = None
    most_bytes: int | None = None


DEFAULTS = Settings(audit_share=0.1, keep_days=90, most_bytes=10_000_000_000)
