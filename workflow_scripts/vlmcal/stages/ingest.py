"""Save a data set's questions and photos. Neither holds a label."""

import polars as pl

from vlmcal.data.datasets import reload_items
from vlmcal.data.memo import DigestMemo
from vlmcal.data.questions import photos_of, questions_of
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings, memo = job.settings, DigestMemo(job.site.memo)
    items = reload_items(
        settings["spec"], job.site.data_roots, memo, settings["content"], labels=False
    )
    job.write(questions_of(items, settings["shards"]), ".questions.parquet")
    job.write(
        photos_of(items).with_columns(dataset=pl.lit(job.wildcards["dataset"])), ".photos.parquet"
    )
