"""Read each decider's decisions and audits from a log, in the order of the decisions' times."""

import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from vlmcal.decider.log.database import CANT_TELL, DOES_NOT_APPLY, deciders, reading

HOUR, DAY = 3600, 86400
GRACE_DAYS = 3  # that an audit may wait before it is missing, so that a weekend is no fault
ANSWERED, WAITING, OVERDUE, UNCLEAR, EXPIRED = STATES = (
    "answered",
    "waiting",
    "overdue",
    "cant_tell",
    "expired",
)
MISSING = (OVERDUE, UNCLEAR, EXPIRED)
ROWS_AT_ONCE = 50_000
_TEXT, _REAL, _WHOLE = pl.String(), pl.Float64(), pl.Int64()
_DECISIONS: dict[str, pl.DataType] = {
    "time": _REAL,
    "decider": _TEXT,
    "own_threshold": _REAL,
    "deferred": _WHOLE,
    "unfamiliar": _TEXT,
    "audit_share": _REAL,
}
_AUDITS: dict[str, pl.DataType] = {
    "number": _WHOLE,
    "time": _REAL,
    "decider": _TEXT,
    "audit_share": _REAL,
    "task": _TEXT,
    "said": _TEXT,
    "truth": _TEXT,
    "state": _TEXT,
    "answered": _REAL,
    "sha256": _TEXT,
    "fitted": _WHOLE,
}


class Service(NamedTuple):
    """One decider's part of a log.

    `audits` has a row for each audited photo and task. An answered one has no `truth` where the
    task does not apply, because the person said no to the first task of its chain.
    """

    about: dict[str, Any]
    in_service: bool
    decisions: pl.DataFrame
    audits: pl.DataFrame
    fitted_on: int  # audits that are left out, as the decider was fitted on their photos


def read_services(folder: Path, now: float, since: float) -> list[Service]:
    """Decisions before `since` are left out, and so are audits at a caller's own threshold."""
    with reading(folder) as db:
        described = deciders(db)
        decisions = _frame(db, _DECISIONS, "decisions ORDER BY number")
        audits = _frame(db, _AUDITS, "audits WHERE own_threshold IS NULL")
    serving = _in_service(described, decisions)
    decisions = decisions.filter(pl.col("time") >= since).sort("time", maintain_order=True)
    audits = _with_states(audits.filter(pl.col("time") >= since), now).sort("time", "number")
    return [
        Service(
            about,
            about["id"] in serving,
            decisions.filter(decider=about["id"]),
            _each_photo_once(audits.filter(decider=about["id"], fitted=0)),
            audits.filter(decider=about["id"], fitted=1)["number"].n_unique(),
        )
        for about in described
    ]


def _frame(db: sqlite3.Connection, columns: dict[str, pl.DataType], source: str) -> pl.DataFrame:
    rows = db.execute(f"SELECT {', '.join(columns)} FROM {source}")
    parts = [pl.DataFrame(schema=columns)]
    while part := rows.fetchmany(ROWS_AT_ONCE):
        parts.append(pl.DataFrame(part, schema=columns, orient="row"))
    return pl.concat(parts)


def _in_service(described: list[dict[str, Any]], decisions: pl.DataFrame) -> set[str]:
    """A decider is retired by another's start, unless it decides on, or by a day of another's work.

    A log does not say when a server stopped, which a killed one could not write.
    """
    last = dict(decisions.group_by("decider").agg(pl.col("time").max()).rows())
    active = {own["id"]: max(own["last_started"], last.get(own["id"], 0)) for own in described}
    # A server that started and decided nothing may have failed, so it retires no other.
    starts = {own["id"]: own["last_started"] for own in described}
    takeovers = [start for decider, start in starts.items() if last.get(decider, 0) >= start]
    cutoff = max([*takeovers, *(time - DAY for time in last.values())], default=0)
    return {decider for decider, time in active.items() if time >= cutoff}


def _with_states(audits: pl.DataFrame, now: float) -> pl.DataFrame:
    """The queue is oldest first, so an audit that a later one overtook an hour ago was skipped."""
    state = pl.col("state").replace({"lost": EXPIRED, CANT_TELL: UNCLEAR, DOES_NOT_APPLY: ANSWERED})
    later_answer = pl.col("answered").fill_null(now).cum_min(reverse=True)
    is_late = (pl.col("time") < now - GRACE_DAYS * DAY) | (later_answer < now - HOUR)
    overdue = pl.when(state == WAITING, is_late).then(pl.lit(OVERDUE))
    return audits.sort("number").with_columns(state=overdue.otherwise(state))


def _each_photo_once(audits: pl.DataFrame) -> pl.DataFrame:
    """A photo stands where it was first audited, with the first answer that any copy got."""
    return (
        audits.group_by("sha256", "task", maintain_order=True)
        .agg(
            pl.col("time", "audit_share", "said", "state").first(),
            pl.col("truth").first(ignore_nulls=True),
            repeats=pl.len() - 1,
        )
        .with_columns(
            state=pl.when(pl.col("truth").is_null()).then("state").otherwise(pl.lit(ANSWERED))
        )
    )
