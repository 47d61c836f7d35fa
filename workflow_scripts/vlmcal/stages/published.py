"""Set our statistics beside the medical paper's published numbers."""

import polars as pl

from vlmcal.analyses.published import compute
from vlmcal.locations import PUBLISHED
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    ours = dict(zip(job.settings["ours"], map(pl.read_parquet, job.inputs["ours"]), strict=True))
    published = pl.read_csv(PUBLISHED.read_bytes(), infer_schema_length=None)
    job.write(compute(ours, published, job.settings))
