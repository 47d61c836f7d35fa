"""Write a decider's decisions to a log."""

import hashlib
import json
import random
import secrets
import sqlite3
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlmcal.data.image_ids import digest_in
from vlmcal.decider.log import kept_photos
from vlmcal.decider.log.database import Database, LogError, deciders, naming_faults
from vlmcal.decider.log.settings import DEFAULTS, Settings
from vlmcal.errors import InputError

if TYPE_CHECKING:
    from vlmcal.decider.decider import Decider


class Log:
    def __init__(
        self,
        folder: Path,
        decider: "Decider",
        settings: Settings | None = None,
        coin: random.Random | None = None,
    ) -> None:
        """Opens the log in `folder`, or starts one. A refused decider changes nothing in it."""
        self.folder, self.decider = folder, decider
        self._coin = coin or random.SystemRandom()
        self.database = Database(folder)
        try:
            with self.database.writing() as db:
                self.database.prepare(db)
                _register(db, decider, folder)
                self.settings = _settle(db, settings or Settings())
                kept_photos.delete(folder, kept_photos.strays(db, folder))
            self.database.share()
        except InputError:
            self.close()
            raise

    def record(
        self,
        decision: Mapping[str, Any],
        photo: bytes,
        name: str | None = None,
        own_threshold: float | None = None,
    ) -> str:
        """Returns the decision's id, once the decision and any photo for staff are on the disk."""
        tasks = decision.get("tasks") or {self.decider.tasks[0]: decision}
        row = {
            "id": secrets.token_hex(16),
            "decider": self.decider.id,
            "name": name and name[-255:],
            "own_threshold": own_threshold,
            "deferred": any(own["decision"] == "abstain" for own in tasks.values()),
            "unfamiliar": next(filter(None, (t.get("unfamiliar") for t in tasks.values())), None),
        }
        file, fault = None, None
        try:
            with self.database.writing() as db:
                kept_photos.refuse_without_room(db, self.folder, len(photo))
                (share,) = db.execute("SELECT audit_share FROM settings").fetchone()
                row |= {"audit": self._coin.random() < share, "audit_share": share}
                number = _insert_decision(db, row, tasks)
                if row["audit"] or row["deferred"]:
                    try:
                        with naming_faults(self.folder):
                            file = kept_photos.write_photo(self.folder, photo, name)
                    except LogError as error:  # the row stays, or this audit would vanish
                        fault = error
                    _insert_review(db, number, file, photo)
                due = kept_photos.forget_due(db)
        except LogError:
            kept_photos.delete(self.folder, [file] if file else [])
            raise
        with suppress(OSError):  # the decision is recorded, and the next start removes strays
            kept_photos.delete(self.folder, due)
        if fault:
            raise fault
        return str(row["id"])

    def refuse_without_room(self) -> None:
        with self.database.using() as db:
            kept_photos.refuse_without_room(db, self.folder, 1)

    def delete_due_photos(self) -> int:
        with self.database.writing() as db:
            due = kept_photos.forget_due(db)
        with naming_faults(self.folder):
            kept_photos.delete(self.folder, due)
        return len(due)

    def close(self) -> None:
        self.database.close()


def _register(db: sqlite3.Connection, decider: "Decider", folder: Path) -> None:
    """Verdicts and waiting photos pass from one decider to the next, so all must ask the same."""
    for first in deciders(db)[:1]:
        for key, ours in (
            ("question", decider.question),
            ("tasks", decider.tasks),
            ("answers", decider.answers),
        ):
            if _meaning(first[key]) != _meaning(ours):
                raise InputError(
                    f"the log {folder} is for the {key} {first[key]!r}, and this decider has "
                    f"{ours!r}. Give --log a new folder, or fit the decider with the log's {key}."
                )
    promises = [{"task": p.task, "kind": p.kind, "value": p.value} for p in decider.promises]
    lists = map(json.dumps, (decider.tasks, decider.answers, promises, decider.about["chain"]))
    now = time.time()
    db.execute(
        "INSERT INTO deciders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET last_started = excluded.last_started",
        [decider.id, now, now, decider.question, *lists, decider.delta],
    )
    fitted = ((decider.id, digest_in(image_id)) for image_id in decider.fitted_ids())
    db.executemany("INSERT OR IGNORE INTO fitted VALUES (?, ?)", fitted)


def _meaning(value: str | list[str]) -> list[str]:
    return value.casefold().split() if isinstance(value, str) else sorted(value)


def _settle(db: sqlite3.Connection, given: Settings) -> Settings:
    names = ", ".join(Settings._fields)
    if not db.execute("SELECT 1 FROM settings").fetchone():
        db.execute(f"INSERT INTO settings ({names}) VALUES (?, ?, ?)", DEFAULTS)
    for name, value in given._asdict().items():
        db.execute(f"UPDATE settings SET {name} = coalesce(?, {name})", [value])
    return Settings(*db.execute(f"SELECT {names} FROM settings").fetchone())


def _insert_decision(
    db: sqlite3.Connection, row: dict[str, Any], tasks: Mapping[str, Mapping[str, Any]]
) -> int:
    number = db.execute(
        f"INSERT INTO decisions (time, {', '.join(row)}) VALUES (?{', ?' * len(row)})",
        [time.time(), *row.values()],
    ).lastrowid
    assert number is not None
    for task, own in tasks.items():
        fields = map(own.get, ("decision", "reason", "p_yes", "confidence", "threshold"))
        by_class = json.dumps(own["probabilities"]) if own.get("probabilities") else None
        db.execute(
            "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [number, task, *fields, by_class],
        )
    return number


def _insert_review(db: sqlite3.Connection, number: int, file: str | None, photo: bytes) -> None:
    db.execute(
        "INSERT INTO reviews (decision, photo, bytes, sha256) VALUES (?, ?, ?, ?)",
        [number, file, len(photo), hashlib.sha256(photo).hexdigest()],
    )
    if file:
        db.execute("UPDATE settings SET photo_bytes = photo_bytes + ?", [len(photo)])
