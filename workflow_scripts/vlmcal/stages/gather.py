"""Name the model of some raw outputs, which the store knows only by content."""

import polars as pl

from vlmcal.stages.job import Job


def run(job: Job) -> None:
    job.write(job.read("outputs").with_columns(model=pl.lit(job.wildcards["model"])))
