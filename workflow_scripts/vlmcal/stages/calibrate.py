"""Calibrate one model's confidences out of fold."""

from typing import TYPE_CHECKING, Any, Self

from vlmcal.analyses.calibrating import Calibrating, calibrate
from vlmcal.stages.job import Job
from vlmcal.stages.running import main

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Calibrating):
    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        return super().of(plan)


def run(job: Job, settings: Settings) -> None:
    scores = job.scan("scores").filter(model=job.wildcards["model"]).collect()
    states = job.read("states") if job.inputs["states"] else None
    calibrated, fits = calibrate(scores, states, settings)
    job.write(calibrated, ".calibrated.parquet")
    job.write(fits, ".fits.parquet")


if __name__ == "__main__":
    main(run, Settings)
