"""Compute, for one model, a statistic that fits many heads."""

from importlib import import_module

from vlmcal.stages.job import Job


def run(job: Job) -> None:
    scores = job.scan("scores").filter(model=job.wildcards["model"]).collect()
    analysis = import_module(job.settings["module"])
    job.write(analysis.compute(scores, job.read("features"), job.settings))
