"""Join grades, confidences and hallucination scores into `scores.parquet`."""

import polars as pl

from vlmcal.confidence.scores import assemble_scores, score_hallucination
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    hallucination = None
    if names := job.settings["hallucination"]:
        hallucination = score_hallucination(job.read("clusters"), names, job.settings["alpha"])
    first_draws = job.scan("answers").filter(pl.col("view") == 0, pl.col("draw") == 0).collect()
    job.write(
        assemble_scores(job.read("judged"), first_draws, hallucination, job.settings["order"])
    )
