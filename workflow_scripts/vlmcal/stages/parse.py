"""Read answers and stated confidences out of one model's raw outputs on one data set."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal import registry
from vlmcal.registry import Chosen, Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.strategies.replies import read_replies
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice):
    roles: Chosen

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        jobs = plan.jobs_for("scores", **wildcards)
        return cls(roles={role: own for job in jobs for role, own in job.settings.roles.items()})

    def extensions(self) -> list[Registered]:
        return list(map(registry.strategy.entry, self.roles))


def run(job: Job, settings: Settings) -> None:
    answers = read_replies(
        job.read("outputs", without=("hidden", "prompt", "request")), settings.roles
    )
    names = {column: pl.lit(job.wildcards[column]) for column in ("model", "dataset")}
    job.write(answers.with_columns(**names))


if __name__ == "__main__":
    main(run, Settings)
