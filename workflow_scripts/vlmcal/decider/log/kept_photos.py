"""The photos in a log's folder, and when they are deleted.

They go strictly by age. Any regard to a decision or a verdict would bias the audits that remain.
"""

import os
import re
import secrets
import shutil
import sqlite3
import time
from pathlib import Path

from vlmcal.decider.log.database import PHOTOS, LogFullError, disk_is_full

DAY = 86_400
JOURNAL_BYTES = 2_000_000  # of the cap, set aside for SQLite's journal and for late verdicts
SPARE_BYTES = 500_000  # of the disk, left free so that staff can go on answering
_SUFFIX = r"\.(jpe?g|png|webp|tiff?|bmp|gif|avif|heic|heif|dcm)"


def refuse_without_room(db: sqlite3.Connection, folder: Path, size: int) -> None:
    """Asked of every photo, kept or not, so that a lack of room does not refuse audits alone."""
    if shutil.disk_usage(folder).free < size + SPARE_BYTES:
        raise disk_is_full(folder)
    if size > _room_for_photos(db):
        raise LogFullError(
            f"the log {folder} has no room under its cap for this photo, even without its other "
            "photos. Restart with a larger --max-log-mb, or with a new log."
        )


def write_photo(folder: Path, content: bytes, name: str | None) -> str:
    """Returns the file's name, which takes nothing from the upload's but a photo's usual suffix."""
    suffix = re.search(rf"{_SUFFIX}\Z", (name or "").lower())
    path = folder / PHOTOS / (secrets.token_hex(16) + (suffix[0] if suffix else ""))
    path.parent.mkdir(exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.unlink(missing_ok=True)
        raise
    entry = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(entry)
    finally:
        os.close(entry)
    return path.name


def forget_due(db: sqlite3.Connection) -> list[str]:
    """Strike off the photos that are too old or over the cap. Delete them after the commit."""
    keep_days, used = db.execute("SELECT keep_days, photo_bytes FROM settings").fetchone()
    oldest, excess, due = time.time() - keep_days * DAY, used - _room_for_photos(db), {}
    kept = db.execute(
        "SELECT decision, photo, bytes, time FROM reviews CROSS JOIN decisions ON number = decision"
        " WHERE photo IS NOT NULL ORDER BY decision"
    )
    for decision, photo, size, decided in kept:
        if excess <= 0 and decided >= oldest:
            break
        due[decision], excess = photo, excess - size
    kept.close()
    for decision in due:
        forget(db, decision)
    return list(due.values())


def forget(db: sqlite3.Connection, decision: int) -> None:
    db.execute(
        "UPDATE settings SET photo_bytes = photo_bytes - "
        "(SELECT bytes FROM reviews WHERE decision = ?)",
        [decision],
    )
    db.execute("UPDATE reviews SET photo = NULL WHERE decision = ?", [decision])


def delete(folder: Path, names: list[str]) -> None:
    for name in names:
        (folder / PHOTOS / Path(name).name).unlink(missing_ok=True)


def strays(db: sqlite3.Connection, folder: Path) -> list[str]:
    """The photos that a killed server left without a row. No other file is among them."""
    known = {name for (name,) in db.execute("SELECT photo FROM reviews WHERE photo IS NOT NULL")}
    found = {path.name for path in (folder / PHOTOS).glob("*")} - known
    return [name for name in found if re.fullmatch(rf"[0-9a-f]{{32}}({_SUFFIX})?", name)]


def _room_for_photos(db: sqlite3.Connection) -> int:
    (room,) = db.execute(
        "SELECT most_bytes - page_count * page_size FROM settings, pragma_page_count, "
        "pragma_page_size"
    ).fetchone()
    return int(room) - JOURNAL_BYTES
