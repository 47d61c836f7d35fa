"""What a stage is handed: its inputs by role, and where to write."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.provenance.sidecar import JOB_ID
from vlmcal.site import Site

FORMAT_VERSION = 1
LAZY = {"answers", "all_answers"}  # a row for each draw is too many to hold whole


@dataclass(frozen=True)
class Job:
    record: dict[str, Any]  # its sidecar, as far as that is known beforehand
    inputs: dict[str, list[Path]]
    drafts: dict[str, Path]  # by the file name that each takes once the stage has succeeded
    site: Site
    signs: bool  # whether its frames carry its id
    facts: dict[str, Any] = field(default_factory=dict)  # a stage's additions to its sidecar

    @property
    def id(self) -> str:
        return str(self.record["id"])

    @property
    def wildcards(self) -> dict[str, str]:
        return dict(self.record["wildcards"])

    def scan(self, role: str) -> pl.LazyFrame:
        """All the frames of one role, stacked."""
        return _scan(self.inputs[role])

    def read(self, role: str, without: tuple[str, ...] = ()) -> pl.DataFrame:
        return self.scan(role).drop(without).collect()

    def sources(self, role: str, counts: dict[str, int]) -> dict[str, Any]:
        """A role's files as several kinds of frame, each with its count of files. None has none."""
        files, frames = iter(self.inputs[role]), dict[str, Any]()
        for name, count in counts.items():
            scan = _scan(list(islice(files, count))) if count else None
            frames[name] = scan if scan is None or name in LAZY else scan.collect()
        return frames

    def output(self, ending: str = "") -> Path:
        (draft,) = (draft for name, draft in self.drafts.items() if name.endswith(ending))
        return draft

    def write(self, frame: pl.DataFrame, ending: str = ".parquet") -> None:
        metadata = {"format_version": str(FORMAT_VERSION)} | (
            {JOB_ID: self.id} if self.signs else {}
        )
        frame.write_parquet(self.output(ending), metadata=metadata)


def _scan(files: list[Path]) -> pl.LazyFrame:
    """Stack the files by column name, since those of an earlier release lack the later columns."""
    scans = [pl.scan_parquet(file, glob=False, hive_partitioning=False) for file in files]
    return pl.concat(scans, how="diagonal")
