"""The text of a user's file."""

import json
from pathlib import Path
from typing import Any

from vlmcal.errors import InputError
from vlmcal.progress import say


def read_text(path: Path) -> str:
    """UTF-8, 16 or 32, or else what Windows writes by default. Every line ends in a newline."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    encoding = json.detect_encoding(content)
    for attempt in [encoding, "cp1252"] if encoding == "utf-8" else [encoding]:
        try:
            text = content.decode(attempt)
        except UnicodeDecodeError:
            continue
        if attempt != encoding:
            say(f"warning: {path} is not UTF-8, and is read as Windows-1252")
        return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path}: not text in a known encoding. Save it as UTF-8.")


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
