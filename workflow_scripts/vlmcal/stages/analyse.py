"""Compute one statistic."""

from importlib import import_module

from vlmcal.stages.job import Job


def run(job: Job) -> None:
    analysis = import_module(job.settings["module"])
    sources = job.sources("source", lazy=["answers"])  # a row for each draw: too many to hold whole
    job.write(analysis.compute(*sources.values(), settings=job.with_states()))
