"""Run one job, from the arguments `JOB --ROLE FILE... --output FILE...`.

Outputs appear whole, and only after their sidecar.
"""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import polars as pl

from vlmcal.atomic import atomic, naming_a_full_disk
from vlmcal.digests import path_digest
from vlmcal.errors import exit_on_input_error
from vlmcal.progress import WATCHED
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger
from vlmcal.provenance.plugins import load_planned
from vlmcal.provenance.sidecar import JOB_ID
from vlmcal.site import Site
from vlmcal.stages.job import Job
from vlmcal.study.slices import Slice

Settings = TypeVar("Settings", bound=Slice)


def main(run: Callable[[Job, Settings], None], schema: type[Settings]) -> None:
    with exit_on_input_error(), naming_a_full_disk():
        run_job(run, schema, *sys.argv[1:])


def run_job(
    run: Callable[[Job, Settings], None], schema: type[Settings], description: str, *arguments: str
) -> None:
    with begun(schema, description, *arguments) as (job, settings):
        run(job, settings)


@contextmanager
def begun(
    schema: type[Settings], description: str, *arguments: str
) -> Iterator[tuple[Job, Settings]]:
    """A job whose outputs are published if the block succeeds."""
    os.environ["HF_HUB_OFFLINE"] = "1"  # planning has fetched all that a job needs
    if WATCHED in os.environ and logging.lastResort:  # so that `vlmcal run` knows them for warnings
        logging.lastResort.setFormatter(logging.Formatter("warning: %(message)s"))
    planned, inputs, site = json.loads(description), _by_role(arguments), Site.inherited()
    load_planned(planned["plugins"], site.study_folder)
    settings, declared = schema.model_validate(planned["params"]), inputs.pop("output")
    outputs = [path for path in declared if not path.name.endswith(sidecar.SUFFIX)]
    sidecar_path = next(
        (path for path in declared if path not in outputs), outputs[0].with_suffix(sidecar.SUFFIX)
    )
    ledger = Ledger(Path(), site.store)
    record = sidecar.begin(planned | _lineage(inputs, ledger))
    if planned["stage"] in ("vlmcal.stages.ask", "vlmcal.stages.judge") or (
        planned["rule"] == "judge_import"
    ):
        ledger.add(record)  # its records name it, and outlive it if it is killed
    shared = "digest" in planned["wildcards"]  # another run may be making the same output

    with ExitStack() as publish:
        drafts = {p.name: publish.enter_context(atomic(p, replace=not shared)) for p in outputs}
        job = Job(record, inputs, drafts, site, shared)
        yield job, settings
        written = {name: path_digest(draft) for name, draft in drafts.items()}
        record |= job.facts | {"outputs": written, "paths": [*map(str, outputs)]}
        record |= {"finished": sidecar.now()}
        ledger.adopt_all(record.get("reused_from", ()))
        ledger.add(record)
        if not (shared and outputs[0].exists()):
            sidecar.write(sidecar_path, record)
    if shared and (first := ledger.get(pl.read_parquet_metadata(outputs[0]).get(JOB_ID, ""))):
        sidecar.write(sidecar_path, first)


def _lineage(inputs: dict[str, list[Path]], ledger: Ledger) -> sidecar.Record:
    makers = filter(None, (sidecar.beside(path) for paths in inputs.values() for path in paths))
    parents = {record["id"]: record for _, record in makers}
    for parent in parents.values():
        ledger.adopt(parent)
    read = {role: {str(p): path_digest(p) for p in paths} for role, paths in inputs.items()}
    return {"inputs": read, "parents": list(parents)}


def _by_role(arguments: tuple[str, ...]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for argument in arguments:
        if argument.startswith("--"):
            role = argument.removeprefix("--")
            files[role] = []
        elif argument:  # Snakemake quotes an empty list as ''
            files[role].append(Path(argument))
    return files
