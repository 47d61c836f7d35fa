"""Files that appear whole or not at all, on network file systems too."""

import errno
import itertools
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vlmcal.errors import InputError
from vlmcal.progress import say

DAMAGED = ".damaged"  # ends the name of a file that was set aside


@contextmanager
def atomic(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, which becomes `path` if the block succeeds.

    Without `replace`, the first writer's file stays.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        if replace or not _link(draft, path):
            draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def set_aside(path: Path, fault: str) -> None:
    """Rename a damaged file of the store, so that it counts as missing and is not lost."""
    aside = path.with_name(path.name + DAMAGED)
    if path.is_dir():  # which cannot be renamed over an earlier one
        shutil.rmtree(aside, ignore_errors=True)
    with suppress(FileNotFoundError):  # another run that shares the store was quicker
        path.replace(aside)
        say(f"warning: {path} {fault}. It is set aside as {aside.name}, and made again if needed.")


@contextmanager
def naming_a_full_disk() -> Iterator[None]:
    """polars reports it in an error of its own, so this goes by the system's words."""
    try:
        yield
    except Exception as error:
        for words in map(os.strerror, (errno.ENOSPC, errno.EDQUOT)):
            if words in str(error):
                raise InputError(
                    f"cannot write to the results or the store: {words}. Make room and run "
                    "again; finished requests are kept."
                ) from None
        raise


def _link(draft: Path, path: Path) -> bool:
    """Whether `path` now exists. Some file systems have no hard links."""
    with suppress(OSError):
        path.hardlink_to(draft)
    return path.exists()


@contextmanager
def replacing_folder(folder: Path, marker: str) -> Iterator[Path]:
    """Like `atomic`, for a command's --out. An earlier result, known by `marker`, is set aside."""
    folder = folder.resolve()
    taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    if (taken and not (folder / marker).is_file()) or folder in (Path.cwd(), *Path.cwd().parents):
        raise InputError(f"{folder} is in use for something else. Give --out a new folder.")
    try:
        with atomic(folder) as draft:
            draft.mkdir()
            yield draft
            if taken:
                names = (
                    folder.with_name(f"{folder.name}.previous-{n}") for n in itertools.count(1)
                )
                aside = folder.rename(next(name for name in names if not name.exists()))
                say(f"The earlier result is now in {aside}")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or folder}: {error.strerror}.") from None
