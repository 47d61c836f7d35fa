"""Run a study's real stages in this process, in the order in which a real run once ran them.

This is `vlmcal run --forceall` without Snakemake or a process for each job. It serves studies
with the same models, data sets and analyses as the one whose jobs it is given.
"""

import json
import os
import shutil
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from unittest import mock

from vlmcal.engine.finished import set_aside_damaged_outputs
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.making import make_plan
from vlmcal.provenance import origin, sidecar
from vlmcal.stages.running import run_job
from vlmcal.study.loading import load_study


def start(file):
    """Plan as a run does. This raises whatever would end a run with status 2."""
    study = load_study(file)
    plan = make_plan(study, file, file.parent / "results" / study.name, fetch=True)
    set_aside_damaged_outputs(plan.site.store, map(plan.stored_output, plan.model_jobs))
    origin.write(plan.folder, file, {}, on_cluster=False)
    return plan


def run_jobs(plan, jobs):
    """`jobs` are records, each after those that it read."""
    with chdir(plan.folder), mock.patch.dict(os.environ):
        plan.site.export()
        for job in jobs:
            if "digest" in job["wildcards"]:
                if Path(job["paths"][0]).exists():
                    continue
            else:
                for folder in filter(Path.is_dir, map(Path, job["paths"])):
                    shutil.rmtree(folder)
            files = [word for role, own in job["inputs"].items() for word in (f"--{role}", *own)]
            name = job["paths"][0].partition(".")[0] or job["paths"][0].removesuffix(".parquet")
            described = describe_job(plan, job["rule"], job["wildcards"])
            stage, outputs = (
                import_module(described["stage"]),
                [*job["paths"], name + sidecar.SUFFIX],
            )
            run_job(stage.run, stage.Settings, json.dumps(described), *files, "--output", *outputs)
