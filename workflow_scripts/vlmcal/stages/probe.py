"""Compute, for one model, a statistic that fits many heads."""

from typing import TYPE_CHECKING, Any, Self

from vlmcal.stages.job import Job
from vlmcal.stages.part import PartSettings
from vlmcal.stages.running import main

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(PartSettings):
    kind = "statistics"

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        return cls.of_part(plan, wildcards["probe"])


def run(job: Job, settings: Settings) -> None:
    scores = job.scan("scores").filter(model=job.wildcards["model"]).collect()
    job.write(settings.found.call(scores, job.read("features"), values=settings.values))


if __name__ == "__main__":
    main(run, Settings)
