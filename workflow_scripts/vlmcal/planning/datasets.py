"""Find, fetch and read a study's data sets. One on the Hub is pinned to a commit, as a model is."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from vlmcal import registry
from vlmcal.atomic import write_atomically
from vlmcal.data import hub
from vlmcal.data.datasets import load_dataset, locate_dataset
from vlmcal.data.downloads import download_dataset, instructions
from vlmcal.data.entries import DatasetSpec, Snapshot
from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.models.finder import FORMAT_VERSION, pin_key
from vlmcal.models.snapshots import read_json
from vlmcal.paths import with_home
from vlmcal.planning.coverage import check_coverage
from vlmcal.planning.stand_ins import stand_in_items, wanted_from_hub
from vlmcal.study.dataset import Dataset
from vlmcal.study.schema import Study


@dataclass
class Datasets:
    """Each is by the data set's name. One that has stand-ins for items has no path."""

    items: dict[str, pl.DataFrame] = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)
    failed: dict[str, int] = field(default_factory=dict)  # items whose image is unreadable
    skipped: dict[str, dict[str, int]] = field(default_factory=dict)  # for each reason in `skip`
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # of those on the Hub

    @property
    def revisions(self) -> dict[str, str]:
        """As the lock's terms have them, under keys that no model can have."""
        return {f"(data set {name})": own.commit for name, own in self.snapshots.items()}


class DataPins:
    """The commits that the lock or an earlier run has fixed. They share the models' file."""

    def __init__(self, file: Path, locked: dict[str, str], *, asks_hub: bool) -> None:
        self._file, self._locked, self._asks_hub = file, locked, asks_hub
        self.found: dict[str, str] = {}  # the pins that this study uses

    def snapshot(self, dataset: Dataset) -> Snapshot:
        key = pin_key(f"datasets/{dataset.path}", dataset.revision)
        pinned = (self._saved() | self._locked | self.found).get(key)
        wanted = wanted_from_hub(dataset)._replace(revision=pinned or dataset.revision)
        snapshot = hub.fetched_snapshot(wanted) if self._asks_hub else hub.cached_snapshot(wanted)
        self.found[key] = snapshot.commit
        return snapshot

    def save(self) -> None:
        if self.found:
            pins = {"format_version": FORMAT_VERSION, "revisions": self._saved() | self.found}
            write_atomically(self._file, json.dumps(pins, indent=2) + "\n")

    def _saved(self) -> dict[str, str]:
        return dict(read_json(self._file).get("revisions", {}))


def load_datasets(
    study: Study,
    file: Path,
    roots: list[Path],
    memo: DigestMemo,
    pins: DataPins,
    *,
    fetch: bool,
    stand_ins: Collection[str] = (),
) -> Datasets:
    """What is wrong with any data set is told together."""
    found, problems = Datasets(), []
    for name, dataset in study.datasets.items():
        try:
            spec = study.spec_of(name)
            if name in stand_ins:
                found.items[name], found.failed[name] = stand_in_items(spec), 0
                continue
            if registry.format[dataset.format].is_on_hub:
                found.snapshots[name] = pins.snapshot(dataset)
                spec = spec.model_copy(update={"snapshot": found.snapshots[name]})
            found.paths[name] = path = _find(dataset, spec, roots, fetch)
            found.items[name], found.failed[name], skipped = load_dataset(spec, path, memo)
            found.skipped |= {name: skipped} if skipped else {}
            check_coverage(study, name, found.items[name])
        except InputError as error:
            problems.append(f"{file}, datasets.{name}: {error}")
    if problems:
        raise InputError("\n".join(problems))
    if fetch:
        pins.save()
    return found


def _find(dataset: Dataset, spec: DatasetSpec, roots: list[Path], fetch: bool) -> Path:
    try:
        return locate_dataset(spec, roots)
    except InputError as error:
        parts = registry.format[dataset.format].downloads
        if not (dataset.download and fetch):
            raise InputError(f"{error}{instructions(parts)}") from None
        if not parts:
            others = ", ".join(registry.format.names(lambda own: own.downloads))
            raise InputError(f"{error} Only {others} can be downloaded.") from None
    return download_dataset(parts, roots[0] / with_home(dataset.path))
