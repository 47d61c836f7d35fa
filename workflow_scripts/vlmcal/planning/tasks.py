"""Work out which data sets make up each test set of each head's task."""

import polars as pl

from vlmcal.errors import InputError, suggest
from vlmcal.names import DECISIVE
from vlmcal.study.schema import Study

Tasks = dict[str, dict[str, list[str]]]  # by family, each test set's data sets


def resolve_tasks(study: Study, items: dict[str, pl.DataFrame]) -> Tasks:
    if not study.heads:
        return {}
    closed = pl.concat(f.with_columns(dataset=pl.lit(n)) for n, f in items.items())
    closed = closed.filter(kind="closed")
    tasks = {}
    for family, task in study.heads.tasks.items():
        own = closed.filter(family=family)
        if own.is_empty():
            hint = suggest(family, closed["family"].unique().sort())
            raise InputError(f"no yes/no item has the family '{family}'. {hint}")
        if not set(own["split"]) & {"train", "dev"}:
            raise InputError(f"'{family}' has no train or dev items to fit a head on. Set 'split'.")
        tested = own.filter(split="test")["dataset"].unique(maintain_order=True).to_list()
        secondary = [name for names in task.secondary.values() for name in names]
        for name in (*(task.test or ()), *secondary):
            if name not in tested:
                raise InputError(f"'{name}' has no test items of the family '{family}'. Remove it.")
        decisive = task.test or [name for name in tested if name not in secondary]
        if tested and not decisive:
            raise InputError(
                f"'{family}' has only secondary test sets. Name its main one in 'test'."
            )
        tasks[family] = {DECISIVE: decisive, **task.secondary}
    return tasks
