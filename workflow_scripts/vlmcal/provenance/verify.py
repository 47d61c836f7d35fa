"""Hold a study's results to their provenance, and to the study as it stands now.

The jobs behind a result are followed through their records, so the verdict does not depend on
which intermediate files remain. One that does remain must be what its job wrote.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl

from vlmcal.digests import path_digest
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger
from vlmcal.provenance.sidecar import JOB_ID, Record

FOLDERS = ("tables", "figures", "heads")
FILES = ("scores.parquet", "report.html")
EDITED, MISSING, NO_PROVENANCE = "edited", "missing", "no provenance"
DAMAGED, STALE, UNCHECKED = "damaged", "stale", "unchecked"


class Fault(NamedTuple):
    kind: str
    cause: str | None = None

    def __str__(self) -> str:
        return f"{self.kind}: {self.cause}" if self.cause else self.kind


Comparison = Callable[[Record], Fault | None]  # of one job with the study as it stands now


class Verification:
    """Names are paths relative to the results."""

    def __init__(self, results: Path, ledger: Ledger, compare: Comparison) -> None:
        self._results, self._ledger, self._compare = results, ledger, compare
        self._digest, self._recorded = cache(path_digest), cache(ledger.get)
        self._own_fault = cache(self._examine)
        self._job_faults: dict[str, Fault | None] = {}
        self.faults: dict[str, Fault] = {}
        self.checked: set[str] = set()
        self.deleted: set[str] = set()  # intermediate files, known from their records alone
        self.supplied: set[str] = set()  # raw outputs that were put in the store from outside

    def check_results(self, planned: Iterable[str]) -> None:
        """Check those that should exist, and all others that lie among them."""
        for name in sorted({*planned, *self._present()}):
            self.checked.add(name)
            if fault := self._result_fault(name):
                self.faults.setdefault(name, fault)

    def check_intermediates(self, names: Iterable[str]) -> None:
        for name in names:
            self._own_fault(name)

    def _present(self) -> Iterator[str]:
        files = [self._results / name for name in FILES]
        files += (file for folder in FOLDERS for file in self._results.glob(f"{folder}/[!.]*"))
        for file in files:
            if file.exists() and not file.name.endswith(sidecar.SUFFIX):
                yield file.relative_to(self._results).as_posix()

    def _result_fault(self, name: str) -> Fault | None:
        if not (self._results / name).exists():
            return Fault(MISSING)
        found = sidecar.beside(self._results / name)
        if found is None:
            return Fault(NO_PROVENANCE, "its sidecar is missing or damaged")
        if name not in found[1]["paths"]:
            return Fault(NO_PROVENANCE, f"its sidecar is that of {found[1]['paths'][0]}")
        return self._own_fault(name) or self._job_fault(found[1])

    def _examine(self, name: str) -> Fault | None:
        """How a file that is there differs from its sidecar, or that from the job's record."""
        file, fault = self._results / name, None
        if not file.exists():
            return None
        try:
            content = self._digest(file)
        except OSError as error:
            fault = unreadable(error)
        if fault is None and (found := sidecar.beside(file)):
            record, entry = found[1], self._recorded(found[1]["id"])
            if content != record["outputs"][file.name]:
                fault = Fault(EDITED)
            elif entry and "outputs" in entry and entry != record:
                fault = Fault(EDITED, "its sidecar differs from the job's record")
        if fault:
            self.faults[name] = fault
        return fault

    def _job_fault(self, record: Record) -> Fault | None:
        """Why all that a job wrote cannot be trusted. A known fault comes before a doubt."""
        if _is_model_job(record):  # named by its requests, which the jobs that read it compare
            return None
        if record["id"] not in self._job_faults:
            self._job_faults[record["id"]] = Fault(UNCHECKED, "its records lead in a circle")
            read = (item for files in record["inputs"].values() for item in files.items())
            found = [self._input_fault(record, name, content) for name, content in read]
            faults = list(filter(None, [*found, self._compare(record)]))
            self._job_faults[record["id"]] = min(
                faults, key=lambda fault: fault.kind == UNCHECKED, default=None
            )
        return self._job_faults[record["id"]]

    def _input_fault(self, reader: Record, name: str, content: str) -> Fault | None:
        """`content` is the digest of the file as `reader` found it."""
        file = self._results / name
        if own := self._own_fault(name):
            is_edited = own.kind == EDITED
            return Fault(STALE, f"{name} was edited") if is_edited else _doubt(name, "be read")
        if not file.exists():
            self.deleted.add(name)
        elif self._digest(file) != content:
            if sidecar.beside(file) is None:
                self.faults.setdefault(name, Fault(EDITED))
            return Fault(STALE, f"{name} has changed since")

        was_on_record = False
        for maker in self._makers(reader, name):
            if maker["outputs"][file.name] == content:
                return self._job_fault(maker)
            was_on_record |= maker["id"] in reader["parents"] or _is_model_job(maker)
        if was_on_record:
            return Fault(STALE, f"it was made from an edited {name}")
        if _is_in_store(name) and _is_unsigned(file):
            self.supplied.add(name)
            return None
        return _doubt(name, "be traced to a job on record")

    def _makers(self, reader: Record, name: str) -> Iterator[Record]:
        """The jobs that wrote a file of this name. The whole ledger is read only as a last step."""

        def among(records: Iterable[Record | None]) -> Iterator[Record]:
            return (record for record in records if record and _wrote(record, name))

        yield from among(map(self._recorded, reader["parents"]))
        if found := sidecar.beside(self._results / name):
            yield from among([found[1]])
        yield from among(self._newest_first)

    @cached_property
    def _newest_first(self) -> list[Record]:
        return sorted(self._ledger, key=lambda record: record["started"], reverse=True)


def unreadable(error: OSError) -> Fault:
    return Fault(UNCHECKED, f"it cannot be read ({error.strerror})")


def _doubt(name: str, lack: str) -> Fault:
    return Fault(UNCHECKED, f"it was made from {name}, which cannot {lack}")


def _is_model_job(record: Record) -> bool:
    return "digest" in record["wildcards"]


def _wrote(record: Record, name: str) -> bool:
    """A model job may have run from another folder, with another path to the store."""
    if _is_model_job(record):
        return PurePosixPath(name).name in record.get("outputs", ())
    return name in record.get("paths", ())


def _is_in_store(name: str) -> bool:
    return name.startswith(("../", "/"))


def _is_unsigned(file: Path) -> bool:
    """Whether it is a Parquet file that no job of vlmcal wrote, since each leaves its id."""
    try:
        return JOB_ID not in pl.read_parquet_metadata(file)
    except (OSError, pl.exceptions.PolarsError):
        return False
