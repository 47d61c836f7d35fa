"""Which files of a data set on the Hub make up each subset and split.

Its card says so under `configs`. Without that the files' names do, as they do for `load_dataset`.
"""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from vlmcal.data.entries import expecting
from vlmcal.data.shards import split_in
from vlmcal.errors import InputError, suggest

Splits = dict[str, list[str]]
DEFAULT_SUBSET, DEFAULT_SPLIT = "default", "train"
_KINDS = (".parquet", ".tsv", ".jsonl", ".csv", ".json")  # the first that a split has is read
_NO_TABLES = {"config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json"}
_KEYS = {"subset": "'subset'", "split": "'split', or with 'hub_split' if the study divides it"}
_DEV_NAMES = ("dev", "validation", "valid", "val")


def choose_tables(
    card: dict[str, Any], names: list[str], subset: str | None, split: str | None
) -> tuple[str, str, list[str]]:
    """The subset, the split and their files. Either may be left out where there is no choice."""
    tables = sorted(
        name
        for name in names
        if name.lower().endswith(_KINDS)
        and PurePosixPath(name).name not in _NO_TABLES
        and not any(part.startswith((".", "__")) for part in name.split("/"))
    )
    with expecting("a data set's card", "its README.md"):
        configs = {str(own["config_name"]): own for own in card.get("configs") or []}
        subsets = {name: _declared(own, tables) for name, own in configs.items()}
        default = next((name for name, own in configs.items() if own.get("default")), None)
    subsets = subsets or _undeclared(tables)
    if not any(files for splits in subsets.values() for files in splits.values()):
        raise InputError(
            "it has no Parquet, TSV, CSV or JSON table. If a script builds it, try the Hub's own "
            "conversion, with 'revision: refs/convert/parquet'."
        )
    default = default or (DEFAULT_SUBSET if DEFAULT_SUBSET in subsets else None)
    subset = _one_of(subset or default, list(subsets), "subset")
    splits = subsets[subset]
    if split in _DEV_NAMES and split not in splits:
        split = next((name for name in _DEV_NAMES if name in splits), split)
    split = _one_of(split, list(splits), "split")
    for kind in _KINDS:
        if files := [name for name in splits[split] if name.lower().endswith(kind)]:
            return subset, split, files
    raise InputError(f"its split '{split}' has no Parquet, TSV, CSV or JSON table.")


def _one_of(wanted: str | None, known: list[str], key: str) -> str:
    if wanted in known or (wanted is None and len(known) == 1):
        return wanted or known[0]
    listed = ", ".join(known[:50]) + " and others" * (len(known) > 50)
    choose = f"Choose one with {_KEYS[key]}."
    if wanted is None:
        raise InputError(f"it has the {key}s {listed}. {choose}")
    hint = suggest(wanted, known)
    raise InputError(
        f"it has no {key} '{wanted}', only {listed}. " + (hint if hint.endswith("?") else choose)
    )


def _declared(config: dict[str, Any], tables: list[str]) -> Splits:
    folder, given = PurePosixPath(config.get("data_dir") or ""), config.get("data_files")
    if not given:
        return _by_name([name for name in tables if PurePosixPath(name).is_relative_to(folder)])
    if isinstance(given, list) and isinstance(given[0], dict):
        given = {own["split"]: own["path"] for own in given}
    splits = {}
    for split, paths in (given if isinstance(given, dict) else {DEFAULT_SPLIT: given}).items():
        patterns = [
            _pattern(str(folder / own)) for own in ([paths] if isinstance(paths, str) else paths)
        ]
        splits[str(split)] = [name for name in tables if any(p.fullmatch(name) for p in patterns)]
    return splits


def _pattern(glob: str) -> re.Pattern[str]:
    """Unlike in `fnmatch`, a single star stays within its folder."""
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.findall(r"\*\*/?|\[\w(?:\w|-\w)*\]|.", glob)
    return re.compile(
        "".join(meanings.get(p) or (p if len(p) > 1 else re.escape(p)) for p in parts)
    )


def _undeclared(tables: list[str]) -> dict[str, Splits]:
    """Tables in different top folders are different subsets, which must not be pooled."""
    by_folder: dict[str, list[str]] = defaultdict(list)
    for name in [name for name in tables if name.endswith(".parquet")] or tables:
        top = name.partition("/")[0]
        is_subset = top not in (name, "data") and not split_in(top)
        by_folder[top if is_subset else DEFAULT_SUBSET].append(name)
    return {subset: _by_name(own) for subset, own in by_folder.items()}


def _by_name(tables: list[str]) -> Splits:
    """Tables that are no shards of one another count as splits, under their own names."""
    series: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in tables:
        stem = re.sub(r"[-_]?\d{4,}(-of-.*)?$|[-_]\d+$", "", PurePosixPath(name).stem)
        series[split_in(name) or DEFAULT_SPLIT][stem].append(name)
    splits: Splits = defaultdict(list)
    for split, stems in series.items():
        for stem, files in stems.items():
            splits[split if len(stems) == 1 else stem] += files
    return dict(splits)
