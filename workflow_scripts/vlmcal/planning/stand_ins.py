"""Placeholders for data that is not here yet, so that its jobs and their cost can be estimated."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from vlmcal import registry
from vlmcal.data.assignment import assign_splits, draw_sample
from vlmcal.data.datasets import items_from
from vlmcal.data.downloads import Contents
from vlmcal.data.entries import DatasetSpec, Entry
from vlmcal.data.hub import NotCachedError, Wanted, cached_snapshot
from vlmcal.data.shards import locate
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.study.dataset import Dataset
from vlmcal.study.loading import data_roots
from vlmcal.study.schema import Study

UNDECLARED = Contents(images=50, closed=50, open=50, files=50)


def awaited_datasets(study: Study, file: Path) -> list[str]:
    """The data sets that a run would begin by downloading."""
    roots, awaited = data_roots(study, file.absolute().parent), []
    for name, dataset in study.datasets.items():
        try:
            if registry.format[dataset.format].is_on_hub:
                cached_snapshot(wanted_from_hub(dataset))
            else:
                locate(dataset.path, roots)
        except NotCachedError:
            awaited.append(name)
        except InputError:
            if dataset.download and registry.format[dataset.format].downloads:
                awaited.append(name)
    return awaited


def wanted_from_hub(dataset: Dataset) -> Wanted:
    return Wanted(dataset.path, dataset.revision, dataset.subset, dataset.hub_split)


def stand_in_items(spec: DatasetSpec) -> pl.DataFrame:
    """As many questions and images as the format declares, split and cut as the study says."""
    contents = registry.format[spec.format].contents or UNDECLARED
    images = [digest(["stand-in", spec.path, number]) for number in range(contents.images)]
    answers = [("yes", "no")[n % 2] for n in range(contents.closed)] + ["open"] * contents.open
    entries = [
        Entry("a stand-in", images[n % len(images)], f"Stand-in {n}?", answer, subject="it")
        for n, answer in enumerate(answers)
    ]
    entries = [replace(entry, group=entry.image, split=contents.split) for entry in entries]
    if spec.split:
        entries = assign_splits(entries, spec.split, spec.seed)
    if spec.sample:
        with suppress(InputError):  # the real data may well have the split that these lack
            entries = draw_sample(entries, spec.sample, spec.seed)
    return items_from(entries, {image: image for image in images}, spec)
