"""Every job's record, kept by id. A rerun replaces a sidecar, but never an entry here.

The store's ledger serves all folders that share its work. Each study's folder keeps a copy of
the entries behind its own results, so that it can be audited without the store.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from vlmcal.provenance import sidecar
from vlmcal.provenance.sidecar import Record

FOLDER = "provenance"


class Ledger:
    def __init__(self, *holders: Path) -> None:
        """`holders` are results folders and stores. The first is the one that `adopt` fills."""
        self._folders = [holder / FOLDER for holder in holders]

    def get(self, job_id: str) -> Record | None:
        entries = (sidecar.read(folder / f"{job_id}.json") for folder in self._folders)
        return next(filter(None, entries), None)

    def add(self, record: Record) -> None:
        for folder in self._folders:
            sidecar.write(folder / f"{record['id']}.json", record)

    def adopt(self, record: Record) -> None:
        """Copy in a job that ran elsewhere, after all that lies behind it."""
        path = self._folders[0] / f"{record['id']}.json"
        held = sidecar.read(path)
        if held is None or ("outputs" in record and "outputs" not in held):
            self.adopt_all([*record.get("parents", ()), *record.get("reused_from", ())])
            sidecar.write(path, record)

    def adopt_all(self, job_ids: Iterable[str]) -> None:
        for record in filter(None, map(self.get, job_ids)):
            self.adopt(record)

    def __iter__(self) -> Iterator[Record]:
        files = (file for folder in self._folders for file in sorted(folder.glob("[!.]*.json")))
        return filter(None, map(sidecar.read, files))
