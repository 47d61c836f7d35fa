"""What the user sets for a log. It is stored there, so a forgotten flag deletes no photo."""

from typing import NamedTuple, Self

from vlmcal.errors import InputError

LEAST_MB, MOST_MB = 5, 1e12


class Settings(NamedTuple):
    """None keeps what the log has."""

    audit_share: float | None = None
    keep_days: float | None = None
    most_bytes: int | None = None

    @classmethod
    def checked(
        cls, audit_share: float | None, keep_days: float | None, most_mb: float | None
    ) -> Self:
        if keep_days is not None and not keep_days > 0:
            raise InputError(
                f"--keep-days must be above 0, not {keep_days:g}: staff need time to see a photo. "
                "Give 'inf' to delete none for its age."
            )
        if most_mb is not None and not most_mb >= LEAST_MB:
            raise InputError(f"--max-log-mb must be at least {LEAST_MB}, not {most_mb:g}.")
        most_bytes = None if most_mb is None else round(min(most_mb, MOST_MB) * 1e6)
        return cls(audit_share, keep_days, most_bytes)

    def describe(self) -> str:
        assert self.audit_share is not None
        assert self.most_bytes is not None
        return (
            f"It audits {self.audit_share * 100:g}% of the photos, keeps a photo for "
            f"{self.keep_days:g} days, and takes at most {self.most_bytes / 1e6:,.0f} MB."
        )


DEFAULTS = Settings(audit_share=0.1, keep_days=90, most_bytes=10_000_000_000)
