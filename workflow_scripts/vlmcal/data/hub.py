"""Find a data set's tables in the Hugging Face cache, and fetch them from the Hub.

They are read where the cache has them. `datasets` would also write a copy in Arrow's format.
"""

import glob
import re
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import httpx2
import yaml
from huggingface_hub import constants, errors, get_cached_repo_tree, snapshot_download
from huggingface_hub.repocard import metadata_load
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from vlmcal.data.embedded import reading_parquet
from vlmcal.data.entries import Snapshot
from vlmcal.data.formats.hub import repository_folder
from vlmcal.data.hub_layout import choose_tables
from vlmcal.data.photo_folders import READ_SUFFIXES
from vlmcal.data.room import refuse_without_room
from vlmcal.data.shards import missing_shards
from vlmcal.errors import InputError
from vlmcal.progress import say

CARD = "README.md"
COMMIT = re.compile("[0-9a-f]{40}")
# hf_xet, which fetches most large files, reports its faults as a RuntimeError.
_HUB_ERRORS = (OSError, httpx2.HTTPError, errors.XetDownloadError, RuntimeError)


class NotCachedError(InputError):
    """The cache lacks some of a data set, which a download would bring."""


class Wanted(NamedTuple):
    repository: str
    revision: str | None
    subset: str | None
    split: str | None

    def __str__(self) -> str:
        at = f" at revision '{self.revision}'" if self.revision else ""
        return f"the data set '{self.repository}'{at}"


def cached_snapshot(wanted: Wanted) -> Snapshot:
    """This uses no network."""
    folder = _cached_folder(wanted)
    sizes = _listing(wanted, folder)
    snapshot = _choose(wanted, folder, sizes)
    needed = snapshot.files
    if all((folder / name).exists() for name in needed):
        needed = _photos(snapshot, folder, sizes)
    if missing_shards(snapshot.files) and not _is_listed(wanted, folder):
        raise _not_cached(wanted)
    if not all((folder / name).exists() for name in needed):
        raise _not_cached(wanted)
    return snapshot


def fetched_snapshot(wanted: Wanted) -> Snapshot:
    """The Hub is not asked about a commit that is here. If it cannot be reached, the cache is."""
    if COMMIT.fullmatch(wanted.revision or ""):
        with suppress(InputError):
            return cached_snapshot(wanted)
    fetch = partial(snapshot_download, wanted.repository, repo_type="dataset")
    try:
        with disable_progress_bars():
            folder = Path(fetch(revision=wanted.revision, allow_patterns=[CARD, ".gitattributes"]))
        sizes = _listing(wanted, folder)
        snapshot = _choose(wanted, folder, sizes)

        def download(names: list[str], patterns: list[str]) -> None:
            if lacking := [name for name in names if not (folder / name).exists()]:
                size = sum(sizes[name] for name in lacking)
                refuse_without_room(folder, size, "its download", "HF_HOME")
                say(f"downloading {len(lacking)} of the files of {wanted}")
                fetch(revision=folder.name, allow_patterns=patterns)

        download(snapshot.files, [glob.escape(name) for name in snapshot.files])
        photos = _photos(snapshot, folder, sizes)
        kinds = {
            (glob.escape(name.rpartition("/")[0]), PurePosixPath(name).suffix) for name in photos
        }
        download(photos, [f"{parent}/*{suffix}".lstrip("/") for parent, suffix in kinds])
    except _HUB_ERRORS as error:
        if not isinstance(error, errors.RevisionNotFoundError):
            with suppress(InputError):
                return cached_snapshot(wanted)
        raise InputError(_why_not_downloaded(wanted, error)) from None
    return cached_snapshot(wanted._replace(revision=snapshot.commit))


def _cached_folder(wanted: Wanted) -> Path:
    repository, revision = repository_folder(wanted.repository), wanted.revision
    reference = repository / "refs" / (revision or "main")
    if reference.is_file():
        revision = reference.read_text(encoding="utf-8").strip()
    # A cache filled by commit has no branch names; its only snapshot is then the one meant.
    found = [own for own in repository.glob("snapshots/*") if revision in (None, own.name)]
    if len(found) != 1:
        raise _not_cached(wanted)
    return found[0]


def _is_listed(wanted: Wanted, folder: Path) -> bool:
    return bool(_cached_tree(wanted, folder))


def _cached_tree(wanted: Wanted, folder: Path) -> dict[str, int]:
    with suppress(errors.CachedRepoTreeNotFoundError):
        tree = get_cached_repo_tree(wanted.repository, repo_type="dataset", revision=folder.name)
        return {file.path: file.size for file in tree}
    return {}


def _listing(wanted: Wanted, folder: Path) -> dict[str, int]:
    """Each file's size. A cache that `load_dataset` filled has no list, and only its own files."""
    own = (file for file in folder.rglob("*") if file.is_file())
    return _cached_tree(wanted, folder) or {f.relative_to(folder).as_posix(): 0 for f in own}


def _choose(wanted: Wanted, folder: Path, sizes: dict[str, int]) -> Snapshot:
    card: dict[str, Any] = {}
    if CARD in sizes:
        try:
            card = metadata_load(folder / CARD) or {}
        except FileNotFoundError:
            raise _not_cached(wanted) from None
        except (yaml.YAMLError, ValueError) as error:
            raise InputError(f"the card of {wanted} cannot be read ({error}).") from None
    try:
        subset, split, files = choose_tables(card, list(sizes), wanted.subset, wanted.split)
    except InputError as error:
        if not _is_listed(wanted, folder):  # the Hub may have what the cache lacks
            raise _not_cached(wanted, f" In the cache, {error}") from None
        raise InputError(f"{wanted}: {error}") from None
    return Snapshot(commit=folder.name, subset=subset, split=split, files=files)


def _photos(snapshot: Snapshot, folder: Path, sizes: dict[str, int]) -> list[str]:
    """The image files that the tables may name. There are none if a Parquet file holds them."""
    first = PurePosixPath(snapshot.files[0])
    if first.suffix == ".parquet":
        import pyarrow.parquet as pq

        with reading_parquet(folder / first):
            about = pq.read_metadata(folder / first)
        for leaf in range(about.num_columns if about.num_row_groups else 0):
            column, counts = about.schema.column(leaf), about.row_group(0).column(leaf)
            is_binary = column.physical_type == "BYTE_ARRAY" and column.logical_type.type == "NONE"
            if is_binary and counts.total_uncompressed_size > 200:  # more than nulls would take
                return []
    tables = [PurePosixPath(name) for name in snapshot.files]
    under = tuple(
        f"{own.parent}/".removeprefix("./") if own.stem == "metadata" else "" for own in tables
    )
    return [
        name
        for name in sizes
        if name.startswith(under) and PurePosixPath(name).suffix.lower() in READ_SUFFIXES
    ]


def _not_cached(wanted: Wanted, more: str = "") -> NotCachedError:
    return NotCachedError(
        f"{wanted} is not in {constants.HF_HUB_CACHE}, or not all of it. 'vlmcal check' and "
        f"'vlmcal run' download it.{more}"
    )


def _why_not_downloaded(wanted: Wanted, error: BaseException) -> str:
    said = str(error).strip().partition("\n")[0] or type(error).__name__
    if isinstance(error, errors.GatedRepoError):
        return (
            f"{wanted} is gated. Accept its terms at {constants.ENDPOINT}/datasets/"
            f"{wanted.repository}, and log in with 'hf auth login'."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{wanted} does not exist. Give a branch, a tag or a commit as its 'revision'."
    if isinstance(error, errors.RepositoryNotFoundError):
        return (
            f"{wanted} is not on the Hub. Check the spelling; a private one needs 'hf auth login'."
        )
    if constants.HF_HUB_OFFLINE:
        return (
            f"{wanted} is not in {constants.HF_HUB_CACHE}, or not all of it, and HF_HUB_OFFLINE is "
            "set. Unset it, and run 'vlmcal check' where there is a network."
        )
    return (
        f"{wanted} could not be downloaded to {constants.HF_HUB_CACHE} ({said}). Check the "
        "connection and the disk. Finished files are kept, and the same command goes on from them."
    )
