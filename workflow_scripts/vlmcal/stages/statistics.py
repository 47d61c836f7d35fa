"""Compute one statistic."""

from typing import TYPE_CHECKING, Any, Self

from vlmcal.stages.job import Job
from vlmcal.stages.part import PartSettings
from vlmcal.stages.running import main

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(PartSettings):
    kind = "statistics"
    sources: dict[str, int]  # how many files each frame that it reads has

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        name = wildcards["statistic"]
        return cls.of_part(plan, name, sources=plan.count_files(plan.sources(name)))


def run(job: Job, settings: Settings) -> None:
    frames = job.sources("source", settings.sources).values()
    job.write(settings.found.call(*frames, values=settings.values))


if __name__ == "__main__":
    main(run, Settings)
