"""A study with its data, its lock and its analyses: all that can be checked without a model."""

from pathlib import Path

from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.planning.inputs import load_datasets, naming
from vlmcal.planning.protocol import Protocol, is_sealed, read_lock
from vlmcal.planning.results import choose_results
from vlmcal.planning.review import read_verdicts
from vlmcal.planning.tasks import resolve_tasks
from vlmcal.study.loading import data_roots
from vlmcal.study.schema import Study


class Project:
    def __init__(self, study: Study, file: Path, memo: DigestMemo, *, fetch: bool) -> None:
        self.study, self.file = study, file
        self.lock = read_lock(study, file)
        self.sealed = is_sealed(study, self.lock)
        self.data_roots = data_roots(study, file.absolute().parent)
        self.items, self.failed = load_datasets(study, file, self.data_roots, memo, fetch=fetch)
        self.verdicts = read_verdicts(study, file)
        if self.sealed and not any("test" in items["split"] for items in self.items.values()):
            raise InputError(f"{file}: there is no test split to seal. Set a data set's 'split'.")
        with naming(file, "heads.tasks"):
            self.tasks = resolve_tasks(study, self.items)
        with naming(file, "analyses"):
            self.results = choose_results(study, self.items, sealed=self.sealed)

    def protocol(self, revisions: dict[str, str]) -> Protocol:
        return Protocol.of(self.study, self.lock, self.items, revisions, self.verdicts)
