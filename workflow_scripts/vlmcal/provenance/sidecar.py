"""What a job records about itself, at the time when it runs."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from vlmcal.digests import digest

FORMAT_VERSION = 1
SUFFIX = ".prov.json"
DISTRIBUTIONS = {  # by the name under which each is imported
    **{name: name for name in ("vlmcal", "numpy", "scipy", "polars", "matplotlib", "jinja2")},
    **{name: name for name in ("torch", "torchvision", "transformers", "tokenizers")},
    "PIL": "pillow",
    "sentence_transformers": "sentence-transformers",
}


def sidecar(job: dict[str, Any]) -> dict[str, Any]:
    """The job's own description, with the machine and the software that ran it."""
    record = job | {
        "format_version": FORMAT_VERSION,
        "git": _git_state(),
        "packages": _package_versions(),
        "host": platform.node(),
        "slurm_job_id": os.environ.get("SLURM_JOB_ID"),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    return {"id": digest(record)[:16], **record}


def _package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for module, distribution in DISTRIBUTIONS.items():
        if module in sys.modules:
            with suppress(metadata.PackageNotFoundError):
                versions[distribution] = metadata.version(distribution)
    return versions


def _git_state() -> dict[str, Any]:
    """Null for an installed copy, even if it lies inside some other repository."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(Path(__file__).parent), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", Path(__file__).name)
        return {"commit": git("rev-parse", "HEAD"), "dirty": bool(git("status", "--porcelain"))}
    except (OSError, subprocess.CalledProcessError):
        return {"commit": None, "dirty": None}
