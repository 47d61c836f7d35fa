"""Save a data set's questions and photos. Neither holds a label."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal import registry
from vlmcal.data.datasets import reload_items
from vlmcal.data.entries import DatasetSpec
from vlmcal.data.memo import DigestMemo
from vlmcal.data.questions import photos_of, questions_of
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice):
    spec: DatasetSpec
    shards: int = taken(lambda plan: plan.study.shards)
    content: str

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        name = wildcards["dataset"]
        return super().of(plan, spec=plan.spec_of(name), content=plan.contents[name]["asked"])

    def extensions(self) -> list[Registered]:
        return [registry.format.entry(self.spec.format)]


def run(job: Job, settings: Settings) -> None:
    memo = DigestMemo(job.site.memo)
    items = reload_items(settings.spec, job.site.data_roots, memo, settings.content, labels=False)
    job.write(questions_of(items, settings.shards), ".questions.parquet")
    job.write(
        photos_of(items).with_columns(dataset=pl.lit(job.wildcards["dataset"])), ".photos.parquet"
    )


if __name__ == "__main__":
    main(run, Settings)
