"""Save a data set's items with the labels that results may use. No other stage reads a label."""

import polars as pl

from vlmcal.confidence.parsing import parse_yes_no
from vlmcal.data.datasets import reload_items
from vlmcal.data.labels import REVIEW_SCHEMA, Ratings, review_labels, seal
from vlmcal.data.memo import DigestMemo
from vlmcal.data.sheets import filled_sheets, read_sheets
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings, memo, dataset = job.settings, DigestMemo(job.site.memo), job.wildcards["dataset"]
    items = reload_items(
        settings["spec"], job.site.data_roots, memo, settings["content"], labels=True
    )
    items = items.with_columns(dataset=pl.lit(dataset), label_source=pl.lit("data set"))
    if job.inputs["duplicates"]:
        repeated = pl.col("image_id").is_in(job.read("duplicates")["image_id"].to_list())
        items = items.filter(~(repeated & pl.col("split").eq_missing("test")))
    review = pl.DataFrame(schema=REVIEW_SCHEMA)
    if settings["review"]:
        items, review = review_labels(items, _ratings(job), _verdicts(job))
    job.write(seal(items) if settings["sealed"] else items, ".items.parquet")
    job.write(review, ".review.parquet")


def _ratings(job: Job) -> Ratings:
    replies = job.read("ratings").group_by("image_id", "question").agg("text").iter_rows()
    return {(image, question): list(map(parse_yes_no, texts)) for image, question, texts in replies}


def _verdicts(job: Job) -> dict[str, str]:
    folder = job.site.study_folder / job.settings["review"]["sheets"]
    verdicts = read_sheets(filled_sheets(folder))
    if digest(verdicts) != job.settings["review"]["verdicts"]:
        raise InputError(f"the sheets in {folder} changed after this run began. Run it again.")
    return verdicts
