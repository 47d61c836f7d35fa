"""A data set on the Hugging Face Hub, whose tables planning has fetched into the Hub's cache."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from vlmcal import registry
from vlmcal.data.entries import DatasetSpec, Location
from vlmcal.data.formats.table import Table
from vlmcal.errors import InputError

if TYPE_CHECKING:
    from vlmcal.study.dataset import Dataset


@registry.format("hub")
class Hub(Table):
    takes = (*Table.takes, "subset", "hub_split", "revision")
    is_on_hub = True

    @classmethod
    def check_keys(cls, dataset: "Dataset") -> None:
        if not re.fullmatch(
            r"(?!.*(--|\.\.))(\w[\w.-]{0,95}/)?\w([\w.-]{0,94}\w)?", dataset.path, re.A
        ):
            raise ValueError(f"'path' must be a Hub id such as 'owner/name', not '{dataset.path}'.")

    def files(self, path: Path, dataset: DatasetSpec) -> list[Path]:
        return [path / name for name in dataset.snapshot.files] if dataset.snapshot else []


def repository_folder(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE) / f"datasets--{repository.replace('/', '--')}"


def snapshot_folder(location: Location) -> Path:
    commit = location.snapshot.commit if location.snapshot else "none"
    folder = repository_folder(location.path) / "snapshots" / commit
    if not folder.is_dir():
        raise InputError(
            f"the data set '{location.path}' is not at {folder}. Jobs download nothing: share "
            "this cache with the host that started the workflow."
        )
    return folder
