"""Gather one model's hidden states: of the pass that lists "A. yes" first, or of the only pass."""

from typing import TYPE_CHECKING, Any, Self

from vlmcal import registry
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice):
    strategy: str
    step: str | None

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        read = registry.strategy.names(
            lambda own: own.state_step and own.name in plan.study.strategies
        )
        return cls(strategy=read[0], step=registry.strategy[read[0]].state_step)


def run(job: Job, settings: Settings) -> None:
    passes = job.scan("outputs").filter(step=settings.step, role=settings.strategy, kind="closed")
    key = ["image_id", "question"]
    job.write(
        passes.select(*key, "hidden").unique(key, keep="first", maintain_order=True).collect()
    )


if __name__ == "__main__":
    main(run, Settings)
