"""Time a few readouts one by one, bypassing the record store."""

import time

import polars as pl

from vlmcal.confidence.asking import list_asks
from vlmcal.engine.measuring import measure
from vlmcal.engine.model import VisionLanguageModel
from vlmcal.engine.requests import identity
from vlmcal.engine.snapshots import model_folder
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings, spec = job.settings, job.settings["model"]
    started = time.perf_counter()
    folder = model_folder(spec["id"], spec["revision"], job.site.study_folder)
    model = VisionLanguageModel(folder, spec["dtype"], spec["device"], spec["image_splitting"])
    loaded = time.perf_counter()
    files = {file.stem: file for shard in job.inputs["images"] for file in shard.glob("*.png")}
    asks = list_asks(pl.DataFrame(settings["questions"]), settings)
    measured = measure(model, asks, files, spec["fast_path"], f"measure {settings['label']}")
    job.write(measured.with_columns(run=pl.lit(settings["run"])))
    seconds = {"load": loaded - started, "work": time.perf_counter() - loaded}
    job.facts.update(requests={"computed": len(asks), "reused": 0}, seconds=seconds)
    job.facts.update({"model": spec["id"], **identity(spec), "device": model.device})
