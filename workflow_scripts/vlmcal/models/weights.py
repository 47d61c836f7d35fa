"""Hold a model's files to the revision under which its results are stored."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vlmcal.data.memo import DigestMemo, stamp_of
from vlmcal.digests import digest, visible_files
from vlmcal.errors import InputError
from vlmcal.models.snapshots import model_folder
from vlmcal.models.spec import ModelSpec
from vlmcal.site import MEMO

BY_CONTENT = "sha256-"  # starts the revision of a model in a folder
_SHA256 = re.compile("[0-9a-f]{64}")


class WeightsChangedError(InputError):
    pass


def folder_revision(folder: Path, memo: DigestMemo) -> str:
    files = {name: memo.digest(folder / name) for name in visible_files(folder)}
    return f"{BY_CONTENT}{digest(files)}"


class Weights:
    """A model's files, checked against its revision and from then on watched for any change.

    One check is not enough, because loaded weights may stay mapped to their files. A server's
    weights cannot be seen, and have no `folder`.
    """

    def __init__(self, folder: Path | None, revision: str, store: Path) -> None:
        self._folder, self._by_content = folder, revision.startswith(BY_CONTENT)
        self._stamps = _stamps(folder) if folder else {}
        if folder is None:
            return
        memo = DigestMemo(store / MEMO)
        with self.unchanged():
            if not self._by_content:
                _check_snapshot(folder, memo)
            elif folder_revision(folder, memo) != revision:
                raise WeightsChangedError(
                    f"the model's files in {folder} changed after this run began, so they were "
                    "not used. Restore them, or let whatever writes there finish, and run again."
                )
        memo.save()

    @classmethod
    def of(cls, spec: ModelSpec, study_folder: Path, store: Path) -> "Weights":
        folder = model_folder(spec.id, spec.revision, study_folder) if spec.has_files else None
        return cls(folder, spec.revision, store)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """What the block computed may be used only if this does not raise."""
        self.refuse_changes()
        try:
            yield
        finally:  # a change also explains any other error
            self.refuse_changes()

    def refuse_changes(self) -> None:
        if self._folder is None:
            return
        now = _stamps(self._folder)
        # A snapshot may gain files, when another program downloads more of the same commit.
        names = self._stamps | now if self._by_content else self._stamps
        if changed := [name for name in names if now.get(name) != self._stamps.get(name)]:
            raise WeightsChangedError(
                f"{self._folder / changed[0]} changed while the model was in use, so its answers "
                "since then were not used. Restore it, or let whatever writes there finish, and "
                "start again."
            )


def _stamps(folder: Path) -> dict[str, str | None]:
    return {name: _stamp(folder / name) for name in visible_files(folder)}


def _stamp(file: Path) -> str | None:
    """Stamp the open file, because only opening it makes NFS ask its server afresh."""
    try:
        with file.open("rb") as opened:
            return stamp_of(os.fstat(opened.fileno()))
    except FileNotFoundError:
        return None


def _check_snapshot(folder: Path, memo: DigestMemo) -> None:
    """In the Hugging Face cache, weights are links to files that are named by their SHA-256.

    A download makes the link last, so a file that is no newer than its link need not be read.
    """
    blobs = folder.parent.parent / "blobs"
    for file in folder.rglob("*.safetensors"):
        if file.is_symlink():
            name = file.readlink().name
            touched = file.stat().st_ctime_ns > file.lstat().st_ctime_ns
            changed = touched and bool(_SHA256.fullmatch(name)) and memo.digest(file) != name
        else:  # saving a model here replaces the link, and leaves the downloaded file behind
            names = _unlinked(blobs)
            changed = bool(names) and memo.digest(file) not in names
        if changed:
            raise WeightsChangedError(
                f"{file} is not the file that was downloaded, so it was not used. Delete "
                f"{blobs.parent} to download the model afresh. To use other weights, put them in "
                "a folder of their own, and give that as the model."
            )


def _unlinked(blobs: Path) -> set[str]:
    """The digests of a cached model's large files to which no snapshot links."""
    files = blobs.parent.glob("snapshots/**/*")
    linked = {file.readlink().name for file in files if file.is_symlink()}
    return {blob.name for blob in blobs.glob("*") if _SHA256.fullmatch(blob.name)} - linked
