"""Read answers and stated confidences out of one model's raw outputs on one data set."""

import polars as pl

from vlmcal.confidence.replies import read_replies
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    answers = read_replies(job.read("outputs", without=("hidden", "prompt", "request")))
    names = {column: pl.lit(job.wildcards[column]) for column in ("model", "dataset")}
    job.write(answers.with_columns(**names))
