"""Gather the hidden states at the end of one model's greedy answers, for the probe."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal.data.questions import QUESTION, with_options
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.strategies.evidence import TRACED
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice):
    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        return cls()


def run(job: Job, settings: Settings) -> None:
    traces = with_options(job.scan("outputs")).filter(role=TRACED).select(*QUESTION, "hidden")
    traces = traces.unique(QUESTION, keep="first", maintain_order=True)
    job.write(traces.with_columns(model=pl.lit(job.wildcards["model"])).collect())


if __name__ == "__main__":
    main(run, Settings)
