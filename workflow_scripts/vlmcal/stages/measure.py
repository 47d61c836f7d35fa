"""Time a few readouts one by one, bypassing the record store."""

import time

import polars as pl

from vlmcal.confidence.asking import list_asks
from vlmcal.engine.backends import open_backend
from vlmcal.engine.measuring import measure
from vlmcal.engine.requests import identity
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings, spec = job.settings, job.settings["model"]
    started = time.perf_counter()
    backend = open_backend(spec, job.site.study_folder)
    loaded = time.perf_counter()
    files = {file.stem: file for shard in job.inputs["images"] for file in shard.glob("*.png")}
    asks = list_asks(pl.DataFrame(settings["questions"]), settings)
    measured = measure(backend, asks, files, f"measure {settings['label']}")
    job.write(measured.with_columns(run=pl.lit(settings["run"])))
    seconds = {"load": loaded - started, "work": time.perf_counter() - loaded}
    job.facts.update(requests={"computed": len(asks), "reused": 0}, seconds=seconds)
    job.facts.update({"model": spec["id"], **identity(spec), **backend.facts})
