"""Fit one model's heads and calibrated readouts, and store them."""

from vlmcal.analyses.heads.training import fit_tasks
from vlmcal.digests import part_digests
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    scores = job.scan("scores").filter(model=job.wildcards["model"]).collect()
    job.output().mkdir()
    fit_tasks(scores, job.read("features"), job.settings, job.output())
    job.facts["parts"] = part_digests(job.output())
