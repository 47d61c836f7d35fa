"""Where things are on this machine. Kept out of params, so that moving a project reruns nothing."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from vlmcal.paths import with_home

VARIABLE = "VLMCAL_SITE"
MEMO = "memo.json"


def store_of(results: Path) -> Path:
    return with_home(os.environ.get("VLMCAL_STORE") or results / "store").resolve()


@dataclass(frozen=True)
class Site:
    store: Path
    study_folder: Path
    data_roots: list[Path]

    @property
    def memo(self) -> Path:
        return self.store / MEMO

    def export(self) -> None:
        os.environ[VARIABLE] = json.dumps(asdict(self), default=str)

    @classmethod
    def inherited(cls) -> "Site":
        given = json.loads(os.environ[VARIABLE])
        roots = [Path(root) for root in given["data_roots"]]
        return cls(Path(given["store"]), Path(given["study_folder"]), roots)
