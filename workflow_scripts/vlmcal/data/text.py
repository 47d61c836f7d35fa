"""The text of a user's file."""

import json
from pathlib import Path
from typing import Any

import chardet

from vlmcal.errors import InputError
from vlmcal.progress import say

# A table has too few accented letters to tell one legacy code page from another, so only one is
# offered, and its use is said.
WINDOWS = "cp1252"
ENCODINGS = [
    *["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"],
    WINDOWS,
]
# Pasted cells hold line tabs and colour codes, for which chardet would call a short file binary.
_PASTED_AS_SPACES = bytes.maketrans(b"\x0b\x1a\x1b", b"   ")


def read_text(path: Path) -> str:
    """The file's text, in which every line ends in a newline."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    return decode_text(content, path)


def decode_text(content: bytes, path: Path) -> str:
    encoding = chardet.detect(
        content.translate(_PASTED_AS_SPACES),
        max_bytes=len(content) + 1,
        include_encodings=ENCODINGS,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise InputError(f"{path}: not text. Save it as UTF-8.")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not text in a known encoding. Save it as UTF-8.") from None
    if encoding == WINDOWS and not text.isascii():
        say(f"warning: {path} is not UTF-8, and is read as Windows-1252")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, where: str) -> Any:
    """Numbers stay as they were written."""
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{where}: not valid JSON ({error}).") from None
    except RecursionError:
        raise InputError(f"{where}: this JSON is nested too deeply. Flatten it.") from None


def refuse_if_larger(path: Path, most_bytes: int) -> None:
    if path.is_file() and (size := path.stat().st_size) > most_bytes:
        raise InputError(
            f"{path}: {size / 1e6:,.0f} MB, and the limit is {most_bytes / 1e6:,.0f} MB"
        )
