"""Logs of many decisions, written in bulk. A log's tests check how a server writes each row."""

import time
from itertools import count
from typing import NamedTuple

import numpy as np

from logged import described, open_log

NOW, DAY = time.time(), 86400
WAITING, LOST, CANT_TELL = "waiting", "lost", "can't tell"


class Row(NamedTuple):
    """`said` and `truth` are a word, or one for each task. Without a truth it is no audit."""

    said: str | dict
    truth: str | dict | None = None
    audit: bool = True
    unfamiliar: str | None = None
    own_threshold: float | None = None
    photo: str | None = None


RIGHT, WRONG = Row("yes", "yes"), Row("yes", "no")


def spread(total, every, rare=WRONG, usual=RIGHT):
    """Rows of which each `every`-th is the rare one."""
    return [rare if number % every == every - 1 else usual for number in range(total)]


def drawn(seed, total, accuracy, deferred=0.15, unfamiliar=0.02, share=0.1):
    """Random decisions with a yes for 3 photos in 10, all of whose audits are answered."""
    rows = []
    for is_yes, errs, defers, coin in np.random.default_rng(seed).random((total, 4)).tolist():
        truth, other = ("yes", "no") if is_yes < 0.3 else ("no", "yes")
        said = "abstain" if defers < deferred else truth if errs < accuracy else other
        rows.append(
            Row(
                said, truth if coin < share else None, True, "dark" if defers < unfamiliar else None
            )
        )
    return rows


def write(folder, rows, decider=None, *, days=(2, 0), share=0.1):
    """Add the rows to a log, evenly from the server's start `days[0]` days ago to `days[1]`."""
    decider = decider or described(promises=[("answer", "accuracy", 0.9)])
    start, end = (NOW - DAY * own for own in days)
    log = open_log(folder, decider, keep_days=10_000, audit_share=share)
    with log.database.writing() as db:
        db.execute("UPDATE deciders SET last_started = ? WHERE id = ?", [start, decider.id])
        (first,) = db.execute("SELECT count(*) + 1 FROM decisions").fetchone()
        times = np.linspace(start, end, len(rows) + 2)[1:-1].tolist()
        for number, at, row in zip(count(first), times, rows):
            _insert(db, decider, number, at, row, share)
    log.close()
    return folder


def _insert(db, decider, number, at, row, share):
    said, truth = (
        own if isinstance(own, dict) else dict.fromkeys(decider.tasks, own) for own in row[:2]
    )
    audit, deferred = row.audit and row.truth is not None, "abstain" in said.values()
    db.execute(
        "INSERT INTO decisions (number, id, time, decider, name, own_threshold, deferred, "
        "unfamiliar, audit, audit_share) VALUES (?, ?, ?, ?, 'photo.jpg', ?, ?, ?, ?, ?)",
        [
            number,
            f"{number:032x}",
            at,
            decider.id,
            row.own_threshold,
            deferred,
            row.unfamiliar,
            audit,
            share,
        ],
    )
    db.executemany(
        "INSERT INTO outcomes (decision, task, said, p_yes, confidence, threshold) "
        "VALUES (?, ?, ?, 0.95, 0.95, 0.9)",
        [(number, *own) for own in said.items()],
    )
    if row.truth is None:
        return
    is_answered = row.truth not in (WAITING, LOST)
    db.execute(
        "INSERT INTO reviews (decision, photo, bytes, sha256, answered) VALUES (?, ?, 0, ?, ?)",
        [
            number,
            "kept.jpg" if row.truth == WAITING else None,
            row.photo or f"{number:064x}",
            at if is_answered else None,
        ],
    )
    if is_answered:
        db.executemany(
            "INSERT INTO verdicts VALUES (?, ?, ?)", [(number, *t) for t in truth.items()]
        )
