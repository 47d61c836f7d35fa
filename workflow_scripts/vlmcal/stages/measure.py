"""Time a few readouts one by one, bypassing the record store."""

import time

import polars as pl

from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.finite import NotFiniteError, is_finite_frame
from vlmcal.engine.measuring import measure
from vlmcal.engine.prepared import PreparedImages
from vlmcal.models.weights import Weights
from vlmcal.stages import ask
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.strategies.asking import list_asks


class Settings(ask.Settings):
    questions: list[dict[str, str]]
    run: int


def run(job: Job, settings: Settings) -> None:
    spec = settings.model
    started = time.perf_counter()
    weights = Weights.of(spec, job.site.study_folder, job.site.store)
    with weights.unchanged():
        runner = open_runner(spec, job.site.study_folder)
    loaded = time.perf_counter()
    files = {file.stem: file for shard in job.inputs["images"] for file in shard.glob("*.png")}
    asks = list_asks(pl.DataFrame(settings.questions), settings)
    images = PreparedImages(job.site.store, settings.max_side)
    asked = {own.request.view.image_id for own in asks}
    pngs = {image_id: images.checked(files[image_id])[0] for image_id in asked}
    with weights.unchanged():
        measured = measure(runner, asks, pngs, f"measure {settings.label}")
    if not is_finite_frame(measured.lazy()):
        raise NotFiniteError(f"the model '{spec.id}'", "a timed readout")
    job.write(measured.with_columns(run=pl.lit(settings.run)))
    seconds = {"load": loaded - started, "work": time.perf_counter() - loaded}
    job.facts.update(requests={"computed": len(asks), "reused": 0}, seconds=seconds)
    job.facts.update({"model": spec.id, **spec.identity(), **runner.facts})


if __name__ == "__main__":
    main(run, Settings)
