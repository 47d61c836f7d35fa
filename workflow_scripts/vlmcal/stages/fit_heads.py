"""Fit one model's heads and calibrated readouts, and store them."""

from typing import TYPE_CHECKING, Any, Self

from vlmcal.analyses.head_fits import FitSettings
from vlmcal.digests import part_digests
from vlmcal.stages.job import Job
from vlmcal.stages.running import main

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(FitSettings):
    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        name = wildcards["model"]
        return super().of(plan, id=plan.models.vision[name].id, setup=plan.setup_of(name))


def run(job: Job, settings: Settings) -> None:
    from vlmcal.analyses.head_fits.training import fit_tasks

    scores = job.scan("scores").filter(model=job.wildcards["model"]).collect()
    job.output().mkdir()
    fit_tasks(scores, job.read("features"), settings, job.output())
    job.facts["parts"] = part_digests(job.output())


if __name__ == "__main__":
    main(run, Settings)
