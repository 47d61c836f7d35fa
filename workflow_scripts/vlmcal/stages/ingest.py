"""Save a data set's items, and apart from them the questions that model jobs may see."""

import polars as pl

from vlmcal.data.datasets import items_digest, load_items, locate
from vlmcal.data.memo import DigestMemo
from vlmcal.data.questions import questions_of
from vlmcal.errors import InputError
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings = job.settings
    path = locate(settings["path"], job.site.data_roots)
    memo = DigestMemo(job.site.memo)
    items = load_items(settings["format"], path, settings["max_images"], settings["seed"], memo)
    if items_digest(items) != settings["content"]:
        raise InputError(f"{path} or its images changed after this run began. Run it again.")
    job.write(items.with_columns(dataset=pl.lit(job.wildcards["dataset"])), ".items.parquet")
    job.write(questions_of(items, settings["shards"]), ".questions.parquet")
