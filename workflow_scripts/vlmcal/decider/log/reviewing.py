"""The queue of photos for staff, in which nothing tells an audit from a deferred photo.

Photos come oldest first. A person knows one only by a random ticket, which is new each time
that the photo is taken, and which is not the decision's id.
"""

import secrets
import sqlite3
import time
from pathlib import Path
from typing import Literal, NamedTuple

from vlmcal.decider.log import kept_photos
from vlmcal.decider.log.database import CANT_TELL, PHOTOS
from vlmcal.decider.log.recording import Log
from vlmcal.errors import InputError

LEASE_SECONDS = 90  # for which nobody else gets a photo, unless the lease is renewed
_WAITING = "photo IS NOT NULL AND answered IS NULL"
Status = Literal["not_queued", "waiting", "answered", "lost"]


class TicketError(InputError):
    """The ticket no longer stands for a photo that its holder can answer."""


class AnswerError(InputError):
    """The answers are not those that the decider's question allows."""


class Verdict(NamedTuple):
    status: Status
    answers: dict[str, str]  # by task
    answered: float | None


class Queue:
    def __init__(self, log: Log) -> None:
        self._folder, self._database, self._decider = log.folder, log.database, log.decider

    def waiting(self) -> int:
        with self._database.using() as db:
            return int(db.execute(f"SELECT count(*) FROM reviews WHERE {_WAITING}").fetchone()[0])

    def take(self) -> str | None:
        """The ticket of the oldest photo that nobody is looking at."""
        oldest = (
            f"SELECT decision, photo FROM reviews WHERE {_WAITING} AND leased_until <= ? "
            "ORDER BY decision LIMIT 1"
        )
        with self._database.writing() as db:
            while found := db.execute(oldest, [time.time()]).fetchone():
                decision, photo = found
                if self._path(photo).is_file():
                    ticket = secrets.token_hex(16)
                    db.execute(
                        "UPDATE reviews SET ticket = ?, leased_until = ? WHERE decision = ?",
                        [ticket, time.time() + LEASE_SECONDS, decision],
                    )
                    return ticket
                kept_photos.forget(db, decision)
        return None

    def photo(self, ticket: str) -> Path:
        with self._database.using() as db:
            return self._path(_held(db, ticket, needs_photo=True)[1])

    def lease(self, ticket: str, seconds: float) -> None:
        """Keep the photo for so much longer. 0 gives it back."""
        with self._database.writing() as db:
            db.execute(
                "UPDATE reviews SET leased_until = ? WHERE decision = ?",
                [time.time() + seconds if seconds else 0, _held(db, ticket)[0]],
            )

    def answer(self, ticket: str, answers: dict[str, str]) -> None:
        """A late or repeated answer counts, unless another person has taken the photo."""
        tasks, allowed = self._decider.tasks, [*self._decider.answers, CANT_TELL]
        chain = self._decider.about["chain"]
        optional = {chain[1]} if chain and answers.get(chain[0]) == "no" else set()
        if set(answers) | optional != set(tasks) or not set(answers.values()) <= set(allowed):
            raise AnswerError(f"Give each of the tasks {tasks} one of the answers {allowed}.")
        with self._database.writing() as db:
            decision, _ = _held(db, ticket)
            db.execute("DELETE FROM verdicts WHERE decision = ?", [decision])
            db.executemany(
                "INSERT INTO verdicts VALUES (?, ?, ?)",
                [(decision, task, answer) for task, answer in answers.items()],
            )
            db.execute(
                "UPDATE reviews SET answered = ? WHERE decision = ?", [time.time(), decision]
            )

    def undo(self, ticket: str) -> None:
        """Withdraw a verdict, and lease its photo to the same person again."""
        with self._database.writing() as db:
            decision, _ = _held(db, ticket, needs_photo=True)
            db.execute("DELETE FROM verdicts WHERE decision = ?", [decision])
            db.execute(
                "UPDATE reviews SET answered = NULL, leased_until = ? WHERE decision = ?",
                [time.time() + LEASE_SECONDS, decision],
            )

    def verdict(self, decision_id: str) -> Verdict | None:
        """None for an id that the log does not hold."""
        with self._database.using() as db:
            rows = db.execute(
                "SELECT reviews.decision, photo, answered, task, answer FROM decisions "
                "LEFT JOIN reviews ON reviews.decision = number "
                "LEFT JOIN verdicts ON verdicts.decision = number WHERE id = ?",
                [decision_id],
            ).fetchall()
        if not rows:
            return None
        queued, photo, answered = rows[0][:3]
        if answered is not None:
            return Verdict("answered", {task: answer for *_, task, answer in rows}, answered)
        return Verdict("not_queued" if queued is None else "waiting" if photo else "lost", {}, None)

    def _path(self, photo: str) -> Path:
        return self._folder / PHOTOS / Path(photo).name


def _held(db: sqlite3.Connection, ticket: str, *, needs_photo: bool = False) -> tuple[int, str]:
    found = db.execute("SELECT decision, photo FROM reviews WHERE ticket = ?", [ticket]).fetchone()
    if not found:
        raise TicketError("Someone else has taken over this photo.")
    if needs_photo and found[1] is None:
        raise TicketError("This photo is no longer kept.")
    return found[0], found[1]
