"""Identity from content. Stores are keyed by these digests, so they must never change."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def seed_from(*parts: Any) -> int:
    return int(digest(parts)[:32], 16)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def path_digest(path: Path) -> str:
    """The digest of a file, or of the names and contents of a folder's visible files."""
    if not path.is_dir():
        return file_digest(path)
    return digest({name: file_digest(path / name) for name in visible_files(path)})


def part_digests(folder: Path) -> dict[str, str]:
    """The digest of each file and folder inside one, so that each can be traced on its own."""
    parts = sorted(folder.rglob("*"))
    return {part.relative_to(folder).as_posix(): path_digest(part) for part in parts}


def visible_files(folder: Path) -> list[str]:
    """Links are followed: a folder from Snakemake's cache consists of them."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())
