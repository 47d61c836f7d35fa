"""Save a data set's items with the labels that results may use. No other stage reads a label."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal import registry
from vlmcal.data.datasets import reload_items
from vlmcal.data.entries import DatasetSpec
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.protocol.labels import REVIEW_SCHEMA, Ratings, review_labels, seal
from vlmcal.protocol.review import sheets_name
from vlmcal.protocol.sheets import filled_sheets, read_sheets
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.strategies.parsers.answers import parse_yes_no
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Review(Slice):
    sheets: str = taken(lambda plan: sheets_name(plan.study, plan.file))
    verdicts: str = taken(lambda plan: plan.verdicts)  # their digest, which shows no test label


class Settings(Slice):
    spec: DatasetSpec
    content: str
    review: Review | None
    sealed: bool = taken(lambda plan: plan.protocol.sealed)

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        name, review = wildcards["dataset"], plan.study.review
        return super().of(
            plan,
            spec=plan.spec_of(name),
            content=plan.contents[name]["all"],
            review=Review.of(plan) if review and name in review.datasets else None,
        )

    def extensions(self) -> list[Registered]:
        return [registry.format.entry(self.spec.format)]


def run(job: Job, settings: Settings) -> None:
    memo, dataset = DigestMemo(job.site.memo), job.wildcards["dataset"]
    items = reload_items(settings.spec, job.site.data_roots, memo, settings.content, labels=True)
    items = items.with_columns(dataset=pl.lit(dataset), label_source=pl.lit("data set"))
    if job.inputs["duplicates"]:
        repeated = pl.col("image_id").is_in(job.read("duplicates")["image_id"].to_list())
        items = items.filter(~(repeated & pl.col("split").eq_missing("test")))
    review = pl.DataFrame(schema=REVIEW_SCHEMA)
    if settings.review:
        items, review = review_labels(items, _ratings(job), _verdicts(job, settings.review))
    job.write(seal(items) if settings.sealed else items, ".items.parquet")
    job.write(review, ".review.parquet")


def _ratings(job: Job) -> Ratings:
    replies = job.read("ratings").group_by("image_id", "question").agg("text").iter_rows()
    return {(image, question): list(map(parse_yes_no, texts)) for image, question, texts in replies}


def _verdicts(job: Job, review: Review) -> dict[str, str]:
    folder = job.site.study_folder / review.sheets
    verdicts = read_sheets(filled_sheets(folder))
    if digest(verdicts) != review.verdicts:
        raise InputError(f"the sheets in {folder} changed after this run began. Run it again.")
    return verdicts


if __name__ == "__main__":
    main(run, Settings)
