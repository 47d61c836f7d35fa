"""Group the unfinished model jobs into those that share one load of their model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from vlmcal.digests import digest
from vlmcal.planning.shards import ModelJob


@dataclass(frozen=True)
class Load:
    """What one job of the rule `ask` does."""

    digest: str
    model: str  # the first of the entries that it serves
    jobs: list[str]  # the digests of the model jobs whose outputs it makes
    after: str | None = None  # the digest of a load that may compute some of the same requests


def plan_loads(jobs: Iterable[ModelJob]) -> list[Load]:
    """A load for each checkpoint, shard and purpose, however many entries have that checkpoint.

    An image has the same shard in every data set, so it is encoded once for them all. Purposes stay
    apart because label ratings are wanted before any scores. Entries that run a checkpoint in
    different ways, such as on two devices, cannot share a load. They take turns instead, so that
    the later one finds their common requests in the store.
    """
    pools: dict[str, dict[str, list[ModelJob]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        running = job.settings.model.model_dump_json(exclude={"letter_prefix"})
        pools[_pool_of(job)][running].append(job)
    loads = []
    for ways in pools.values():
        after = None
        for own in ways.values():
            digests = [job.digest for job in own]
            loads.append(Load(digest(sorted(digests)), own[0].model, digests, after))
            after = loads[-1].digest
    return loads


def overlapping(job: ModelJob, jobs: Iterable[ModelJob]) -> list[ModelJob]:
    """The job, and those of its checkpoint's other entries that may ask some of its requests."""
    pool = _pool_of(job)
    alike = (own for own in jobs if (own.rule, own.parts) == (job.rule, job.parts))
    return [own for own in alike if _pool_of(own) == pool]


def _pool_of(job: ModelJob) -> str:
    """Only jobs of one pool can have a request in common."""
    return digest([job.settings.model.identity(), job.settings.shard, job.purpose])
