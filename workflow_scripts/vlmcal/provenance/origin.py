"""What a folder of results was last run from, so that it can be compared with its study."""

import json
import os
from pathlib import Path
from typing import Any

from vlmcal.atomic import write_atomically
from vlmcal.paths import with_home

FORMAT_VERSION = 1
FILE = "origin.json"
VARIABLES = ("VLMCAL_DATA", "VLMCAL_STORE")


def write(folder: Path, study_file: Path, overrides: Any, *, on_cluster: bool) -> None:
    given = {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}
    origin = {
        "format_version": FORMAT_VERSION,
        # The first survives moving the whole project, and the second moving the results alone.
        "study": [os.path.relpath(study_file.resolve(), folder), str(study_file)],
        "overrides": overrides,
        "environment": {name: str(with_home(v).resolve()) for name, v in given.items()},
        "on_cluster": on_cluster,
    }
    write_atomically(folder / FILE, json.dumps(origin, indent=2) + "\n")


def read(folder: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((folder / FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def store_of(folder: Path) -> Path | None:
    if (origin := read(folder)) is None:
        return None
    return Path(origin["environment"].get("VLMCAL_STORE") or folder.resolve().parent / "store")
