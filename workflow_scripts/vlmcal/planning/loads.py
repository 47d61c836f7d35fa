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
    model: str
    jobs: list[str]  # the digests of the model jobs whose outputs it makes


def plan_loads(jobs: Iterable[ModelJob]) -> list[Load]:
    """A load for each model, shard and purpose.

    An image has the same shard in every data set, so it is encoded once for them all. Purposes stay
    apart because label ratings are wanted before any scores.
    """
    alike = defaultdict(list)
    for job in jobs:
        alike[job.model, job.settings.shard, job.purpose].append(job.digest)
    return [Load(digest(sorted(own)), model, own) for (model, *_), own in alike.items()]
