"""How much more a file system can take."""

import os
from pathlib import Path
from typing import NamedTuple

from vlmcal.errors import InputError


class Room(NamedTuple):
    """What the system reports as free. That seldom reflects a user's quota."""

    device: int  # the same for two folders that share their room
    size: int | None  # in bytes, or None where the file system does not say
    files: int | None  # None where it sets no limit, or does not say


def nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(own for own in (path, *path.parents) if os.path.exists(own))  # noqa: PTH110


def room_in(folder: Path) -> Room:
    """The folder need not exist yet."""
    existing = nearest_existing(folder)
    found = os.statvfs(existing)
    return Room(
        existing.stat().st_dev,
        found.f_bavail * found.f_frsize if found.f_blocks else None,
        found.f_favail if found.f_files else None,
    )


def refuse_without_room(folder: Path, size: int, what: str, variable: str) -> None:
    """`variable` is the environment variable that moves the folder."""
    free = room_in(folder).size if size and hasattr(os, "statvfs") else None
    if free is not None and free < size:
        raise InputError(
            f"{what} would take {in_units(size)}, and {folder} has {in_units(free)} free. Make "
            f"room, or set ${variable} to a folder on a larger disk."
        )


def in_units(size: float) -> str:
    unit, factor = next(
        (pair for pair in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)) if size >= 0.9995 * pair[1]),
        ("kB", 1e3),
    )
    return f"{size / factor:.3g} {unit}"
