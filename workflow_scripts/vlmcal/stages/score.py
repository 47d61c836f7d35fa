"""Join grades, confidences and hallucination scores into `scores.parquet`."""

import polars as pl

from vlmcal.confidence.scores import assemble_scores, score_hallucination, score_traces
from vlmcal.stages.job import Job
from vlmcal.study.catalogue import SAMPLED_SCORES


def run(job: Job) -> None:
    names = job.settings["hallucination"]
    first_draws = job.scan("answers").filter(pl.col("view") == 0, pl.col("draw") == 0).collect()
    frames = score_traces(first_draws, names)
    if sampled := [name for name in names if name in SAMPLED_SCORES]:
        frames.insert(0, score_hallucination(job.read("clusters"), sampled, job.settings["alpha"]))
    job.write(assemble_scores(job.read("judged"), first_draws, frames, job.settings["order"]))
