"""Compute one statistic."""

from importlib import import_module

from vlmcal.stages.job import Job


def run(job: Job) -> None:
    analysis = import_module(job.settings["module"])
    job.write(analysis.compute(*job.sources("source").values(), settings=job.with_states()))
