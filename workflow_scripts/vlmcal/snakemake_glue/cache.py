"""Keep Snakemake's cache between folders sound. Snakemake trusts its entries, and links to them."""

import os
import shutil
from collections import defaultdict
from pathlib import Path

from vlmcal.atomic import DAMAGED, atomic, set_aside
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import path_digest, visible_files
from vlmcal.engine.finished import SOUND
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger

VARIABLE = "SNAKEMAKE_OUTPUT_CACHE"
KEY_LENGTH = 64  # an entry's files are named by its key, and then by their endings
SIDECARS = (sidecar.SUFFIX, "_sidecar.json")  # the second is of a rule with named outputs


def cache_folder(store: Path) -> Path:
    return Path(os.environ.get(VARIABLE) or store / "cache")


def copy_linked_results(folder: Path, store: Path) -> None:
    """Replace each link into the cache by a copy, so that editing a result harms no other."""
    if not (cache := cache_folder(store).resolve()).is_dir():
        return
    for parent, folders, files in os.walk(folder):
        for link in (Path(parent, name) for name in (*folders, *files)):
            if link.is_symlink() and link.exists() and link.resolve().is_relative_to(cache):
                with atomic(link) as draft:
                    _copy(link, draft, max(link.lstat().st_mtime_ns, link.stat().st_mtime_ns))
                    if draft.is_dir():  # which cannot be renamed over a link
                        link.unlink()


def set_aside_damaged_entries(store: Path) -> None:
    """Check the cache. Only the entries that have changed since they last passed are read."""
    memo, entries = DigestMemo(store / SOUND), defaultdict(list)
    for path in cache_folder(store).glob("[!.]*"):
        if not path.name.endswith(DAMAGED):
            entries[path.name[:KEY_LENGTH]].append(path)
    for paths in entries.values():
        # Snakemake stores the sidecar last. An entry without one is unfinished, or not vlmcal's.
        beside = next((path for path in paths if path.name[KEY_LENGTH:] in SIDECARS), None)
        files = [path / name for path in paths for name in visible_files(path) or [""]]
        if beside is None or all(map(memo.recall, files)):
            continue
        if _is_sound(beside, [path for path in paths if path != beside], store):
            for file in filter(Path.is_file, files):
                memo.digest(file)
        else:
            for path in paths:
                set_aside(path, "is part of a damaged entry of the cache")
    memo.save()


def _is_sound(beside: Path, outputs: list[Path], store: Path) -> bool:
    record = sidecar.read(beside)
    if record is None or Ledger(store).get(record["id"]) not in (None, record):
        return False
    return sorted(map(path_digest, outputs)) == sorted(record.get("outputs", {}).values())


def _copy(source: Path, copy: Path, time: int) -> None:
    """Copy with the time that Snakemake saw, but not the cache's modes, which let anyone write."""
    if source.is_dir():
        copy.mkdir()
        for inner in source.iterdir():
            _copy(inner, copy / inner.name, time)
    else:
        shutil.copyfile(source, copy)
    os.utime(copy, ns=(time, time))
