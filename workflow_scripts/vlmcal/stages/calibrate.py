"""Calibrate out of fold the confidences of one model, or of all imported ones."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal.analyses.calibrating import Calibrating, calibrate
from vlmcal.stages.job import Job
from vlmcal.stages.running import main

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Calibrating):
    models: list[str]

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        return super().of(
            plan, models=[wildcards["model"]] if wildcards else plan.calibrated_imports
        )


def run(job: Job, settings: Settings) -> None:
    scores = job.scan("scores").filter(pl.col("model").is_in(settings.models)).collect()
    states = job.read("states") if job.inputs["states"] else None
    calibrated, fits = calibrate(scores, states, settings)
    job.write(calibrated, ".calibrated.parquet")
    job.write(fits, ".fits.parquet")


if __name__ == "__main__":
    main(run, Settings)
