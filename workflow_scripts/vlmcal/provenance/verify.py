"""Hold a study's results to their provenance, and to the study as it stands now."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from vlmcal.digests import path_digest
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger
from vlmcal.provenance.sidecar import Record

FOLDERS = ("tables", "figures", "heads")
FILES = ("scores.parquet", "report.html")
Outdated = Callable[[Record], str | None]  # why the study would run a job otherwise now


class Verification:
    """Paths are relative to the results. An intermediate file may be deleted, but not changed."""

    def __init__(self, results: Path, outdated: Outdated) -> None:
        self._results, self._outdated, self._ledger = results, outdated, Ledger(results)
        self._digest = cache(path_digest)
        self._staleness: dict[str, str | None] = {}
        self._seen: dict[str, str | None] = {}
        self.problems: dict[str, str] = {}
        self.checked = 0

    def check(self, planned: Iterable[str]) -> None:
        for name in sorted({*planned, *self._present()}):
            self.checked += 1
            if not (self._results / name).exists():
                self.problems[name] = "missing"
            elif sidecar.beside(self._results / name) is None:
                self.problems[name] = "no provenance: its sidecar is missing or damaged"
            elif cause := self._fault(name):
                self.problems.setdefault(name, f"stale: {cause}")

    def _present(self) -> set[str]:
        """The results that are there, and those that a sidecar says should be."""
        files = [self._results / name for name in (*FILES, "scores.prov.json", "report.prov.json")]
        files += (file for folder in FOLDERS for file in self._results.glob(f"{folder}/[!.]*"))
        names = set()
        for file in files:
            if record := sidecar.read(file) if file.name.endswith(sidecar.SUFFIX) else None:
                read = (name for paths in record["inputs"].values() for name in paths)
                names |= {*record["paths"], *(n for n in read if n.split("/")[0] in FOLDERS)}
            elif file.exists() and not file.name.endswith(sidecar.SUFFIX):
                names.add(file.relative_to(self._results).as_posix())
        return names

    def _fault(self, name: str) -> str | None:
        """Why a file, and so all that was made from it, cannot be trusted."""
        if name not in self._seen:
            self._seen[name] = self._examine(name)
        return self._seen[name]

    def _examine(self, name: str) -> str | None:
        file = self._results / name
        if (found := sidecar.beside(file)) is None:
            return None
        record = found[1]
        if file.exists() and self._digest(file) != record["outputs"][file.name]:
            self.problems[name] = "edited"
            return f"{name} was edited"
        entry = self._ledger.get(record["id"])
        if entry and "outputs" in entry and entry != record:
            self.problems[name] = "edited: its sidecar differs from the job's record"
            return f"the sidecar of {name} was edited"
        if record["id"] not in self._staleness:
            self._staleness[record["id"]] = self._stale(record)
        return self._staleness[record["id"]]

    def _stale(self, record: Record) -> str | None:
        if "digest" in record["wildcards"]:  # named by its requests, so never out of date
            return None
        causes = []
        for name, then in (item for paths in record["inputs"].values() for item in paths.items()):
            causes.append(self._fault(name))
            if (file := self._results / name).exists() and self._digest(file) != then:
                causes.append(f"{name} has changed since")
        return next(filter(None, causes), None) or self._outdated(record)
