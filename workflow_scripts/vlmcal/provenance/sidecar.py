"""What a job records about itself, at the time when it runs."""

import json
import os
import platform
import subprocess
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from vlmcal.atomic import write_atomically
from vlmcal.errors import InputError

FORMAT_VERSION = 1
SUFFIX = ".prov.json"
JOB_ID = "job_id"  # the key under which a Parquet file in the store names the job that wrote it
GIT_STATE = "VLMCAL_GIT"  # from the submitting host, for a node that has no git
DISTRIBUTIONS = [
    *["vlmcal", "snakemake", "numpy", "scipy", "polars", "scikit-learn", "matplotlib", "jinja2"],
    *["pillow", "imagehash", "torch", "torchvision", "transformers", "tokenizers", "accelerate"],
    "sentence-transformers",
]
Record = dict[str, Any]
_BEGUN: dict[str, type] = {
    **dict.fromkeys(["id", "rule", "stage", "code_digest", "host", "started"], str),
    **dict.fromkeys(["wildcards", "params", "inputs", "git", "packages"], dict),
    "parents": list,
}
_FINISHED: dict[str, type] = {"outputs": dict, "paths": list, "finished": str}


def begin(job: dict[str, Any]) -> Record:
    """The job's own description, with the machine and the software that run it.

    The id is settled before the work, so that the outputs can carry it.
    """
    return job | {
        "id": uuid.uuid4().hex[:16],
        "format_version": FORMAT_VERSION,
        "git": git_state(),
        "packages": _package_versions(),
        "host": platform.node(),
        "slurm_job_id": os.environ.get("SLURM_JOB_ID"),
        "started": now(),
    }


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def write(path: Path, record: Record) -> None:
    write_atomically(path, json.dumps(record, indent=2) + "\n")


def read(path: Path) -> Record | None:
    """None if the file is missing or damaged."""
    try:
        record = dict(json.loads(path.read_bytes()))
        newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, TypeError, KeyError):
        return None
    if newer:
        raise InputError(f"{path} was written by a newer vlmcal. Upgrade to read it.")
    keys = _BEGUN | (_FINISHED if "outputs" in record else {})
    whole = all(isinstance(record.get(key), kind) for key, kind in keys.items())
    return record if whole else None


def beside(output: Path) -> tuple[Path, Record] | None:
    """The sidecar that lists an output. Their names differ in at most the last two suffixes."""
    for dropped in range(3):
        path = output.with_name(output.name.rsplit(".", dropped)[0] + SUFFIX)
        if (record := read(path)) and output.name in record.get("outputs", ()):
            return path, record
    return None


def _package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for distribution in DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            versions[distribution] = metadata.version(distribution)
    return versions


def git_state() -> dict[str, Any]:
    """Null for an installed copy, even if it lies inside some other repository."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(Path(__file__).parent), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", Path(__file__).name)
        return {"commit": git("rev-parse", "HEAD"), "dirty": bool(git("status", "--porcelain"))}
    except (OSError, subprocess.CalledProcessError):
        return dict(json.loads(os.environ.get(GIT_STATE, '{"commit": null, "dirty": null}')))
