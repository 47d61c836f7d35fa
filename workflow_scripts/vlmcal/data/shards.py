"""Find a data set on disk: one file or folder, or the shards that a folder or a pattern holds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from vlmcal.errors import InputError
from vlmcal.paths import with_home
from vlmcal.progress import say

_WILDCARD = re.compile(r"[*?[]")
_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5})")
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|validation|valid|val|dev|testmini|test)(?![a-z])")


def locate(path: str, roots: Sequence[Path]) -> Path:
    """A data set's path under the first root that has it. A pattern stays a pattern."""
    candidates = list(dict.fromkeys(root / with_home(path) for root in roots))
    for candidate in candidates:
        if candidate.exists() or (_WILDCARD.search(path) and _matches(candidate)):
            return candidate
    raise InputError(
        f"no data at {' or '.join(map(str, candidates))}. Correct the data set's 'path', "
        "or name the folder that holds it with 'data_root' or $VLMCAL_DATA."
    )


def folder_of(path: Path) -> Path:
    """The folder itself, a file's folder, or the folder in which a pattern begins."""
    if path.is_dir():
        return path
    if not _WILDCARD.search(str(path.parent)):
        return path.parent
    return list(takewhile(Path.is_dir, reversed(path.absolute().parents)))[-1]


def table_files(path: Path) -> list[Path]:
    """The one table, the tables that match a pattern, or the Parquet files in a folder."""
    if not path.is_dir():
        files = [path] if path.exists() else _matches(path) or [path]
        if len(files) > 1 and (gap := missing_shards([str(file) for file in files])):
            say(f"warning: {path} matches only {gap}")
        return files
    files = _matches(path / "**" / "*.parquet")
    if not files:
        raise InputError(
            f"{path}: not a file, and it holds no Parquet files. Give the path of the table itself."
        )
    names = [file.relative_to(path).as_posix() for file in files]
    if len(splits := sorted(set(filter(None, map(split_in, names))))) > 1:
        raise InputError(
            f"{path} holds the splits {' and '.join(splits)}. Choose the files with a pattern, "
            f"such as '{path.name}/**/*{splits[0]}*.parquet'."
        )
    if gap := missing_shards(names):
        raise InputError(f"{path} holds only {gap}. Fetch the rest, or choose these by a pattern.")
    if len(names) > 1:
        say(f"note: {path}: read {len(names)} files as one table, from {names[0]} to {names[-1]}")
    return files


def split_in(name: str) -> str | None:
    """The split that a file's path names, as in `data/test-00000-of-00002.parquet`."""
    if shard := _SHARD.match(name.rpartition("/")[2]):
        return shard[1]
    return next(reversed(_SPLIT_WORD.findall(name.lower())), None)


def missing_shards(names: Sequence[str]) -> str | None:
    """Words for the first series of numbered shards that is not complete."""
    series: dict[tuple[str, int], set[str]] = defaultdict(set)
    for shard in filter(None, map(_SHARD.match, names)):
        series[shard[1], int(shard[3])].add(shard[2])
    gaps = (
        f"{len(numbers)} of the {total} shards of '{Path(stem).name}'"
        for (stem, total), numbers in series.items()
        if len(numbers) < total
    )
    return next(gaps, None)


def _matches(pattern: Path) -> list[Path]:
    """Hidden files are passed over, such as macOS's `._test.parquet` and the Hub's `.cache`."""
    folder = folder_of(pattern).absolute()
    try:
        found = list(folder.glob(str(pattern.absolute().relative_to(folder))))
    except ValueError as error:
        raise InputError(f"{pattern}: {error}.") from None
    return sorted(
        file
        for file in found
        if not file.is_dir() and not any(p.startswith(".") for p in file.relative_to(folder).parts)
    )
