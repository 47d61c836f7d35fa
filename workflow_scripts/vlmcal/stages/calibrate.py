"""Calibrate one model's confidences out of fold."""

from vlmcal.analyses.calibrating import calibrate
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    scores = job.scan("scores").filter(model=job.wildcards["model"]).collect()
    calibrated, fits = calibrate(scores, job.with_states())
    job.write(calibrated, ".calibrated.parquet")
    job.write(fits, ".fits.parquet")
