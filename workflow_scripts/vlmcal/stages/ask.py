"""Put a shard's requests to a model. All four model rules run this, with their own roles."""

from typing import TYPE_CHECKING, Any, Self, cast

from vlmcal import registry
from vlmcal.engine.asks import digest_asks, name_output
from vlmcal.engine.prepared import PreparedImages
from vlmcal.errors import InputError
from vlmcal.models.spec import ModelSpec
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.strategies.asking import list_asks
from vlmcal.strategies.question import Asking
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice, Asking):
    model: ModelSpec
    shard: int
    label: str  # of its progress

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        return cast("Self", plan.model_job(wildcards["digest"]).settings)

    def extensions(self) -> list[Registered]:
        return [
            *map(registry.strategy.entry, self.roles),
            registry.backend.entry(self.model.backend),
        ]


def run(job: Job, settings: Settings) -> None:
    from vlmcal.engine.shard import ShardRun

    asks = list_asks(job.read("questions").filter(shard=settings.shard), settings)
    if name_output(digest_asks(asks), settings.model) != job.wildcards["digest"]:
        raise InputError("the study or its data changed after this run began. Run it again.")
    images = PreparedImages(job.site.store, settings.max_side)
    shard = ShardRun(
        settings.model,
        job.site.store,
        images.loader(job.inputs["images"][0]),
        job.site.study_folder,
        job.id,
    )
    job.write(shard.answer(asks, f"{job.record['rule']} {settings.label}"))
    job.facts.update(shard.facts())


if __name__ == "__main__":
    main(run, Settings)
