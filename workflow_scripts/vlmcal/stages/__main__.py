"""Run one job: `python -m vlmcal.stages JOB --ROLE FILE... --output FILE...`.

Outputs appear whole, and only after their sidecar.
"""

import json
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from vlmcal.atomic import atomic, write_atomically
from vlmcal.digests import path_digest
from vlmcal.errors import exit_on_input_error
from vlmcal.provenance import sidecar
from vlmcal.stages.job import Job
from vlmcal.stages.site import Site


def main(description: str, *arguments: str) -> None:
    planned = json.loads(description)
    inputs = _by_role(arguments)
    declared = inputs.pop("output")
    outputs = [path for path in declared if not path.name.endswith(sidecar.SUFFIX)]
    sidecar_path = next(
        (path for path in declared if path not in outputs), outputs[0].with_suffix(sidecar.SUFFIX)
    )
    read = {role: {str(p): path_digest(p) for p in paths} for role, paths in inputs.items()}

    with ExitStack() as publish:
        drafts = {path.name: publish.enter_context(atomic(path)) for path in outputs}
        job = Job(
            planned["rule"],
            planned["wildcards"],
            planned["params"],
            inputs,
            drafts,
            Site.inherited(),
        )
        import_module(planned["stage"]).run(job)
        written = {name: path_digest(draft) for name, draft in drafts.items()}
        record = sidecar.sidecar(planned | {"inputs": read, "outputs": written} | job.facts)
        write_atomically(sidecar_path, json.dumps(record, indent=2) + "\n")


def _by_role(arguments: tuple[str, ...]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for argument in arguments:
        if argument.startswith("--"):
            role = argument.removeprefix("--")
            files[role] = []
        elif argument:  # Snakemake quotes an empty list as ''
            files[role].append(Path(argument))
    return files


if __name__ == "__main__":
    with exit_on_input_error():
        main(*sys.argv[1:])
