"""Name the model of some raw outputs, which the store knows only by content."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice):
    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        return cls()


def run(job: Job, settings: Settings) -> None:
    job.write(job.read("outputs").with_columns(model=pl.lit(job.wildcards["model"])))


if __name__ == "__main__":
    main(run, Settings)
