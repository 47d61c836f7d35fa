"""The zip file, with the list of checksums by which damage and edits are noticed."""

import hashlib
import lzma
import re
import shutil
import stat
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from vlmcal.errors import InputError, bullets

CHECKSUMS = "SHA256SUMS"
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError),
    *(OSError, ValueError, RuntimeError),  # as for a bad offset, name or method of compression
)


def is_plain_name(name: str) -> bool:
    """Whether a relative path stays inside its folder on every system."""
    is_odd = re.search(r"[\\\x00-\x1f]|^[A-Za-z]:|^~", name)
    return not (is_odd or {"", ".", ".."} & set(name.split("/")))


def write_zip(file: Path, folder: Path, digests: dict[str, str]) -> None:
    """Pack these files of a folder. No entry keeps its time, owner or permissions."""
    listing = "".join(f"{digest}  {name}\n" for name, digest in sorted(digests.items()))
    (folder / CHECKSUMS).write_text(listing, encoding="utf-8")
    with zipfile.ZipFile(file, "w") as archive:
        for name in sorted([*digests, CHECKSUMS]):
            entry = zipfile.ZipInfo(name)
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            entry.file_size = (folder / name).stat().st_size  # which decides on 64-bit sizes
            with (folder / name).open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target)


@contextmanager
def opened(file: Path) -> Iterator[zipfile.ZipFile]:
    """The deposit, once every file in it is known to be as it was exported."""
    if not file.is_file():
        raise InputError(f"{file}: no such file. Give the zip file that 'vlmcal export' wrote.")
    with file.open("rb") as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except _UNREADABLE:
            raise InputError(
                f"{file} is damaged or cut short, or is no zip file. Fetch it again."
            ) from None
        if CHECKSUMS not in archive.namelist():
            raise InputError(
                f"{file} is no deposit of vlmcal, or was edited: it has no {CHECKSUMS} at its "
                "root. Give the zip file as 'vlmcal export' wrote it."
            )
        if faults := list(_faults(archive)):
            raise InputError(
                f"{file} was damaged or edited after it was exported:{bullets(faults)}\n"
                "Fetch it again, or ask its authors for a new export."
            )
        yield archive


def files_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """A tool that packs a deposit again adds entries for its folders, which hold nothing."""
    return [entry for entry in archive.infolist() if not entry.filename.endswith("/")]


def unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    """Write a checked deposit's files into a new folder."""
    size = sum(entry.file_size for entry in files_in(archive))
    if size > shutil.disk_usage(folder.parent).free:
        raise InputError(f"the deposit needs {size / 1e9:.1f} GB, for which --out has no room.")
    for entry in files_in(archive):
        (folder / entry.filename).parent.mkdir(parents=True, exist_ok=True)
        with archive.open(entry) as source, (folder / entry.filename).open("xb") as target:
            shutil.copyfileobj(source, target)


def _faults(archive: zipfile.ZipFile) -> Iterator[str]:
    try:
        lines = archive.read(CHECKSUMS).decode().removesuffix("\n").split("\n")
        listed = {name: digest for digest, name in (line.split("  ", 1) for line in lines)}
    except _UNREADABLE:
        yield f"{CHECKSUMS}: damaged"
        return
    counts = Counter(entry.filename for entry in files_in(archive))
    for entry in files_in(archive):
        name = entry.filename
        if not is_plain_name(name):
            yield f"{name!r}: added, with a name that leads out of the deposit"
        elif stat.S_ISLNK(entry.external_attr >> 16):
            yield f"{name}: a link, which no deposit holds"
        elif counts[name] > 1:
            yield f"{name}: added a second time"
        elif name != CHECKSUMS and name not in listed:
            yield f"{name}: added"
        elif name != CHECKSUMS and (digest := _digest(archive, entry)) != listed[name]:
            yield f"{name}: {'edited' if digest else 'damaged'}"
    yield from (f"{name}: missing" for name in listed if name not in counts)


def _digest(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> str | None:
    try:
        with archive.open(entry) as stream:
            return hashlib.file_digest(cast("BufferedIOBase", stream), "sha256").hexdigest()
    except _UNREADABLE:
        return None
