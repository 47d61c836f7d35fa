"""Gather the hidden states at the end of one model's greedy answers, for the probe."""

import polars as pl

from vlmcal.data.questions import QUESTION
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    traces = job.scan("outputs").filter(role="traced").select(*QUESTION, "hidden")
    traces = traces.unique(QUESTION, keep="first", maintain_order=True)
    job.write(traces.with_columns(model=pl.lit(job.wildcards["model"])).collect())
