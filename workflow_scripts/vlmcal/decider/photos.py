"""The labelled photos that a decider is fitted on."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vlmcal import registry
from vlmcal.data import cells
from vlmcal.data.classes import source_photo, split_folders
from vlmcal.data.duplicates import near_groups, perceptual_hash
from vlmcal.data.entries import DatasetSpec, Entry
from vlmcal.data.formats.folders import Folders
from vlmcal.data.formats.format import read_entries
from vlmcal.data.formats.table import read_rows
from vlmcal.data.hashed import load_hashed
from vlmcal.data.identifying import identify_images, refuse_unreadable
from vlmcal.data.memo import DigestMemo
from vlmcal.data.tables import column_name
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats
from vlmcal.study.decisions import Duplicates

ANSWER = "answer"  # the task of a decider that has one, and its column
DEFERRED = "deferred"  # the column that marks the rows of a sheet


@dataclass(frozen=True)
class Photos:
    files: dict[str, Path]  # by image id, in the order of the rest
    groups: list[str]  # shared by near-duplicates, which never test each other
    deferred: set[str]  # the groups that an earlier decider picked, which are no fair sample
    labels: dict[str, Floats]  # by task; NaN where a photo has none


def read_photos(
    sources: list[Path], tasks: list[str], yes: list[str], memo: DigestMemo, *, skip: bool
) -> Photos:
    entries = [e for source in sources for e in _entries(source.absolute(), tasks, yes)]
    ids, unreadable = identify_images(entries, Path(), memo)
    if not (skip and ids):
        refuse_unreadable(list(unreadable.values()), "--skip-unreadable")
    if unreadable:
        say(f"Skipped {len(unreadable)} unreadable photos:{bullets(list(unreadable.values()))}")
    entries = [entry for entry in entries if entry.image in ids]
    if not entries:
        raise InputError(f"{sources[0]} holds no labelled photo. Fill in its answers.")

    first: dict[tuple[str, str | None], Entry] = {}
    conflicts = [
        f"{earlier.place} says {earlier.answer}, and {entry.place} says {entry.answer}"
        for entry in entries
        if (earlier := first.setdefault((ids[entry.image], entry.family), entry)).answer
        != entry.answer
    ]
    if conflicts:
        raise InputError(f"the same photo has both answers. Keep one:{bullets(conflicts)}")
    repeats = [
        f"{first[key].place} and {entry.place}"
        for entry in entries
        if first[key := (ids[entry.image], entry.family)] is not entry
    ]
    if repeats:
        say(f"note: each of these photos counts once:{bullets([*dict.fromkeys(repeats)])}")
    photos = dict(sorted({ids[entry.image]: entry for entry in entries}.items()))
    files = {image_id: Path(entry.image) for image_id, entry in photos.items()}
    with ThreadPoolExecutor(4) as threads:
        hashes = np.array(
            list(threads.map(lambda i: perceptual_hash(load_hashed(files[i], i)), files))
        )
    origins = [entry.group or image_id for image_id, entry in photos.items()]
    groups = near_groups(hashes, origins, Duplicates().max_distance or 0)
    leader = dict(zip(groups[::-1], reversed(files), strict=True))
    labels = {
        task: np.array(
            [first[i, task].answer == "yes" if (i, task) in first else np.nan for i in files],
            dtype=np.float64,
        )
        for task in tasks
    }
    names = [leader[group] for group in groups]
    sampled = {ids[entry.image] for entry in entries if entry.source != DEFERRED}
    deferred = {
        name for image_id, name in zip(files, names, strict=True) if image_id not in sampled
    }
    if any(entry.split == "test" for entry in entries):
        say(
            "note: photos marked as test are used like the rest. --holdout draws its own at random."
        )
    return Photos(files, names, deferred, labels)


def _entries(source: Path, tasks: list[str], yes: list[str]) -> list[Entry]:
    """`family` holds the task, and `image` a whole path."""
    if not source.exists():
        raise InputError(f"{source}: no such table or folder.")
    if not source.is_dir():
        return _from_table(source, tasks)
    folder = split_folders(source)[0][0]
    marked = registry.format.names(lambda own: own.marker and (folder / own.marker).exists())
    if not marked and len(tasks) > 1:
        raise InputError(
            f"{source}: a photo lies in one folder, so folders cannot label several tasks. Give a "
            "table with a column for each."
        )
    entries = []
    for task in tasks:
        classes = (yes or ["yes"]) if task == ANSWER else [task]
        spec = DatasetSpec.of_classes(source, marked[0] if marked else Folders.name, classes)
        try:
            found = read_entries(spec, source)
        except InputError as error:
            unnamed = task == ANSWER and not yes and "no class 'yes'" in str(error)
            hint = " Name the classes that mean yes with --yes." if unnamed else ""
            raise InputError(f"{error}{hint}") from None
        entries += [replace(e, image=str(source / e.image), family=task) for e in found]
    return entries


def _from_table(table: Path, tasks: list[str]) -> list[Entry]:
    """An empty answer is no label: staff need not finish a sheet."""
    entries, blank = [], 0
    rows = read_rows(table, [*map(column_name, tasks)], ["group"], table.parent)
    if len({entry.question for entry, _ in rows} - {""}) > 1:
        raise InputError(
            f"{table} holds several questions, and a decider answers one. Keep its rows."
        )
    for entry, row in rows:
        if not entry.image:
            raise InputError(
                f"{entry.place}: the image is empty. Name the photo, or remove the row."
            )
        image, given = str(table.parent / entry.image), {t: row[column_name(t)] for t in tasks}
        source = DEFERRED if row.get(DEFERRED) else None
        photo = replace(entry, image=image, group=entry.group or source_photo(image), source=source)
        blank += not any(given.values())
        for task in filter(given.get, tasks):
            answer = "yes" if cells.label(given[task], f"{entry.place}: '{task}'") else "no"
            entries.append(replace(photo, answer=answer, family=task))
    for task in tasks:
        written = Counter(row[column_name(task)] for _, row in rows if row[column_name(task)])
        lines = [f"{cell}: {n} rows, {cells.yes_or_no(cell)}" for cell, n in written.most_common()]
        if lines:
            say(f"The column '{task}' of {table}:{bullets(lines, len(lines))}")
    if blank:
        say(f"{table}: left out {blank} rows that have no answer.")
    return entries
