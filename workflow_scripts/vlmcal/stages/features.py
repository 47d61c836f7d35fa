"""Gather one model's hidden states: of the pass that lists "A. yes" first, or of the only pass."""

import polars as pl

from vlmcal.stages.job import Job


def run(job: Job) -> None:
    passes = job.scan("outputs").filter(pl.col("step") != "no_first", role=job.settings["strategy"])
    key = ["image_id", "question"]
    job.write(
        passes.select(*key, "hidden").unique(key, keep="first", maintain_order=True).collect()
    )
