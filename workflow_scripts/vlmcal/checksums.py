"""JSON files that carry a checksum of their own content.

The checksum is of the values, so that other line endings, layout or encoding do not break it.
"""

import json
import math
from pathlib import Path
from typing import Any

from vlmcal.atomic import write_atomically
from vlmcal.digests import digest
from vlmcal.errors import InputError

CHECKSUM = "checksum"


def write_checked(file: Path, content: dict[str, Any]) -> None:
    as_read = json.loads(json.dumps(content))
    write_atomically(file, json.dumps(as_read | {CHECKSUM: digest(as_read)}, indent=2) + "\n")


def read_stored(file: Path, newest: int) -> dict[str, Any]:
    """The content of a file whose `format_version` is at most `newest`."""
    try:
        content = dict(json.loads(file.read_bytes()))
        newer = content["format_version"] > newest
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error.strerror}).") from None
    except (ValueError, KeyError, TypeError) as error:
        cause = "its text is not UTF-8" if isinstance(error, UnicodeError) else repr(error)
        raise InputError(f"{file} is damaged ({cause}). Restore it, or fit it again.") from None
    if newer:
        raise InputError(f"{file} was written by a newer vlmcal. Upgrade to use it.")
    return content


def is_edited(content: dict[str, Any]) -> bool:
    """False for a file without a checksum, as vlmcal's first release wrote them."""
    rest = {key: value for key, value in content.items() if key != CHECKSUM}
    return CHECKSUM in content and content[CHECKSUM] != digest(rest)


def edited(file: Path) -> InputError:
    return InputError(f"{file} has changed since it was saved. Restore it, or fit it again.")


def check_number(
    file: Path, name: str, value: Any, low: float = -math.inf, high: float = math.inf
) -> None:
    if not (type(value) in (int, float) and math.isfinite(value) and low <= value <= high):
        bounds = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise InputError(
            f"{file}: '{name}' is {value!r}, but must be a finite number{bounds}. Restore the "
            "file, or fit it again."
        )
