"""Paths as users write them, and as messages give them back."""

import os
import shlex
from pathlib import Path


def with_home(path: str | Path) -> Path:
    """As in a shell, `~name` stays as it is where there is no such user. pathlib raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def for_shell(path: str | Path) -> str:
    return shlex.quote(str(path))
