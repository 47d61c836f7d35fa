"""Put a shard's requests to a model, for one model job or for all that share its load."""

import sys
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from vlmcal import registry
from vlmcal.atomic import naming_a_full_disk
from vlmcal.engine.asks import digest_asks, name_output
from vlmcal.engine.prepared import PreparedImages
from vlmcal.errors import InputError, exit_on_input_error
from vlmcal.models.spec import ModelSpec
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import begun
from vlmcal.strategies.asking import list_asks
from vlmcal.strategies.question import Asking
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

AND = "--and"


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
    run_together([(job, settings)])


def run_together(jobs: list[tuple[Job, Settings]]) -> None:
    """These jobs have the same model, which is loaded at most once."""
    from vlmcal.engine.shard import ShardRun, Share
    from vlmcal.engine.stored import by_view

    shares, folders = [], dict[str, Path]()
    for job, settings in jobs:
        asks = list_asks(job.read("questions").filter(shard=settings.shard), settings)
        if name_output(digest_asks(asks), settings.model) != job.wildcards["digest"]:
            raise InputError("the study or its data changed after this run began. Run it again.")
        shares.append(Share(job.id, by_view(asks)))
        folders |= {ask.request.view.image_id: job.inputs["images"][0] for ask in asks}
    site, first = jobs[0][0].site, jobs[0][1]
    images = PreparedImages(site.store, first.max_side)
    shard = ShardRun(
        first.model,
        site.store,
        lambda image_id: images.loader(folders[image_id])(image_id),
        site.study_folder,
        None,
    )
    rules = ", ".join(dict.fromkeys(job.record["rule"] for job, _ in jobs))
    shard.compute(shares, f"{rules} {'; '.join(dict.fromkeys(own.label for _, own in jobs))}")
    for (job, _), share in zip(jobs, shares, strict=True):
        job.write(shard.gather(share))
        job.facts.update(shard.facts(share))


def main(arguments: list[str]) -> None:
    """Run one job, or several whose arguments are separated by `--and`."""
    each = (own for is_gap, own in groupby(arguments, lambda word: word == AND) if not is_gap)
    with exit_on_input_error(), naming_a_full_disk(), ExitStack() as publish:
        run_together([publish.enter_context(begun(Settings, *own)) for own in each])


if __name__ == "__main__":
    main(sys.argv[1:])
