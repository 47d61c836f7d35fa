"""What a folder of results was last run from, so that it can be compared with its study."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from vlmcal.atomic import write_atomically
from vlmcal.errors import InputError
from vlmcal.paths import with_home

FORMAT_VERSION = 1
FILE = "origin.json"
VARIABLES = ("VLMCAL_DATA", "VLMCAL_STORE")


class Origin(BaseModel):
    format_version: int = FORMAT_VERSION
    # The first survives moving the whole project, and the second moving the results alone.
    study: tuple[str, str]
    overrides: dict[str, Any]
    environment: dict[str, str]
    on_cluster: bool

    def study_file(self, folder: Path) -> Path:
        """The study of these results. A copy of a project is never held to the original's."""
        near, far = Path(os.path.normpath(folder / self.study[0])), Path(self.study[1])
        if near.is_file():
            return near
        original = far.parent / os.path.relpath(folder, near.parent)
        if far.is_file() and not (original / FILE).exists():
            return far
        raise InputError(f"the study file {near} is gone. If it has moved, name it with --study.")


def write(folder: Path, study_file: Path, overrides: Any, *, on_cluster: bool) -> None:
    given = {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}
    # A study file that is a link finds its data beside the link, so that is not followed.
    near = os.path.relpath(study_file.parent.resolve() / study_file.name, folder)
    origin = {
        "format_version": FORMAT_VERSION,
        "study": [near, str(study_file)],
        "overrides": overrides,
        "environment": {name: str(with_home(v).resolve()) for name, v in given.items()},
        "on_cluster": on_cluster,
    }
    write_atomically(folder / FILE, json.dumps(origin, indent=2) + "\n")


def read(folder: Path) -> Origin | None:
    """None if the file is missing or damaged."""
    try:
        origin = Origin.model_validate_json((folder / FILE).read_bytes())
    except (OSError, ValidationError):
        return None
    if origin.format_version > FORMAT_VERSION:
        raise InputError(f"{folder / FILE} was written by a newer vlmcal. Upgrade to read it.")
    return origin


def store_of(folder: Path) -> Path | None:
    if (origin := read(folder)) is None:
        return None
    return Path(origin.environment.get("VLMCAL_STORE") or folder.resolve().parent / "store")
