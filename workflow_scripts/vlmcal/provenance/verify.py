"""Hold a folder of results to the sidecars that were written with it."""

import json
from collections.abc import Iterator
from pathlib import Path

from vlmcal.digests import path_digest
from vlmcal.provenance.sidecar import SUFFIX


def problems(results: Path) -> Iterator[str]:
    for file in sorted(results.rglob(f"[!.]*{SUFFIX}")):
        for name, expected in json.loads(file.read_bytes())["outputs"].items():
            output = file.with_name(name)
            if output.is_file() and path_digest(output) != expected:
                yield f"edited: {output}"
