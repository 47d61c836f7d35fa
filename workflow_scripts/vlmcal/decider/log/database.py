"""A log's SQLite file: its format, its transactions, and reading it while servers write."""

import errno
import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from vlmcal.errors import InputError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"vlmc")  # in the file's header, where SQLite leaves room for it
DATABASE, PHOTOS = "log.sqlite", "photos"
CANT_TELL = "can't tell"
DOES_NOT_APPLY = "does not apply"  # the state of an audit whose task the person was not asked
WAIT_SECONDS = 20  # for another server to finish writing
JOURNAL_PAGES = 256  # of 4 kB, after which the write-ahead journal is folded into the file


class LogError(InputError):
    """The log cannot be read or written."""


class LogFullError(LogError):
    """There is no room on the disk, or under the log's cap."""


def is_log(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A read-only view of the log at one moment. It holds up no server."""
    if not is_log(folder):
        raise InputError(
            f"{folder} holds no log: it has no {DATABASE}. 'vlmcal serve --log' makes one."
        )
    address = f"{(folder / DATABASE).absolute().as_uri()}?mode=ro"
    with (
        naming_faults(folder),
        closing(sqlite3.connect(address, uri=True, timeout=WAIT_SECONDS)) as db,
    ):
        db.execute("BEGIN")
        _check_format(db, folder)
        yield db


def deciders(db: sqlite3.Connection) -> list[dict[str, Any]]:
    """The rows of `deciders` with their lists parsed, in the order in which they first served."""
    rows = db.execute("SELECT * FROM deciders ORDER BY rowid")
    found = [dict(zip((column[0] for column in rows.description), r, strict=True)) for r in rows]
    return [
        own | {key: json.loads(own[key]) for key in ("tasks", "answers", "promises", "chain")}
        for own in found
    ]


class Database:
    """A connection that a server's threads share. Several servers may each have one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock, self._is_shared = folder, threading.Lock(), False
        with naming_faults(folder):
            _refuse_other_contents(folder)
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                folder / DATABASE, WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )

    def prepare(self, db: sqlite3.Connection) -> None:
        """Within a transaction, make the tables of a new log, or check an old one's format."""
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            schema = (files(__package__) / "schema.sql").read_text(encoding="utf-8")
            for statement in schema.split(";\n"):  # executescript would end the transaction
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        _check_format(db, self.folder)

    def share(self) -> None:
        """Switch to a write-ahead journal, with which no reader holds up a writer."""
        with self.using() as db:
            _start_journal(db)
            self._is_shared = True
            db.execute("PRAGMA synchronous = FULL")
            db.execute(f"PRAGMA wal_autocheckpoint = {JOURNAL_PAGES}")
            db.execute(f"PRAGMA journal_size_limit = {JOURNAL_PAGES * 4096}")

    @contextmanager
    def using(self) -> Iterator[sqlite3.Connection]:
        with self._lock, naming_faults(self.folder):
            yield self._db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All of the block is on the disk when it ends, or none of it."""
        with self.using() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        """The last server leaves one plain file, which needs no right to write to be read."""
        with self._lock, closing(self._db) as db, suppress(sqlite3.DatabaseError):
            if self._is_shared:
                db.execute("PRAGMA busy_timeout = 0")
                db.execute("PRAGMA journal_mode = DELETE")


@contextmanager
def naming_faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk_is_full(folder) from None
        raise LogError(f"cannot use {error.filename or folder}: {error.strerror}.") from None
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0)
        # SQLite reports a spent quota as a failed write, and no room for its index as SHMSIZE.
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE):
            raise disk_is_full(folder) from None
        remedy = {
            sqlite3.SQLITE_BUSY: "Another program is writing to it. Close that, and try again.",
            sqlite3.SQLITE_CANTOPEN: "Check that you may read it, and write to it if you serve.",
            sqlite3.SQLITE_READONLY: "Ask its owner for the right to write to it and its folder.",
        }.get(code & 0xFF, "Restore it from a backup, or start a new log in another folder.")
        raise LogError(f"cannot use {folder / DATABASE}: {error}. {remedy}") from None


def disk_is_full(folder: Path) -> LogFullError:
    return LogFullError(
        f"the disk of the log {folder} is full, or takes no more writes. What the log holds is "
        "safe. Make room, and try again."
    )


def _start_journal(db: sqlite3.Connection) -> None:
    """SQLite does not wait here by itself for another server that is starting."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            db.execute("PRAGMA user_version").fetchall()  # the first read opens the journal
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _refuse_other_contents(folder: Path) -> None:
    """`fit` would take such a folder for a log, and no longer see what else it holds."""
    others = [path for path in folder.glob("[!.]*") if path.name != "lost+found"]
    if folder.is_file() or (others and not is_log(folder)):
        raise InputError(f"{folder} is in use for something else. Give --log a new folder.")


def _check_format(db: sqlite3.Connection, folder: Path) -> None:
    (owner,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if owner != APPLICATION_ID:
        raise InputError(f"{folder / DATABASE} is not a log of vlmcal's. Give another folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder / DATABASE} has format version {version}, and this vlmcal reads up to "
            f"{FORMAT_VERSION}. Upgrade vlmcal."
        )
