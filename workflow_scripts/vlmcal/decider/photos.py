"""The labelled photos that a decider is fitted or scored on."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vlmcal.data.classes import class_key, source_photo
from vlmcal.data.duplicates import Hashes, perceptual_hash
from vlmcal.data.entries import Entry
from vlmcal.data.hashed import load_hashed
from vlmcal.data.identifying import identify_images, refuse_unreadable
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.class_names import name_classes
from vlmcal.decider.label_sources import (
    ANSWER,
    DEFERRED,
    Label,
    fair_only_since,
    plain,
    read_labels,
)
from vlmcal.decider.photo_groups import compile_pattern, find_copies, groups_in_names, join_copies
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats, Mask

__all__ = ["ANSWER", "DEFERRED", "Photos", "read_photos", "same_question"]


@dataclass(frozen=True)
class Photos:
    files: dict[str, Path]  # by image id, in the order of the rest
    copies: list[str]  # shared by copies and near-duplicates, which count once
    groups: list[str]  # shared by copies and by a named group, which never test each other
    fair: Mask  # false for a photo that is there only because something picked it, or is too old
    hashes: Hashes  # perceptual
    labels: dict[str, Floats]  # by task: 0 or 1, or the class's index; NaN where a photo has none
    classes: list[str] | None
    named_groups: list[list[str]]  # what a table, a pattern or Roboflow calls the photo's group
    names: list[str]  # what people call each photo's file


def read_photos(
    sources: list[Path],
    tasks: list[str],
    yes: list[str],
    memo: DigestMemo,
    *,
    skip: bool,
    classes: bool = False,
    group_by: str | None = None,
    question: str | None = None,
    since: float | None = None,
    scoring: bool = False,
    known_classes: list[str] | None = None,
) -> Photos:
    """With `scoring`, nothing will be fitted, and the only classes are the `known_classes`."""
    pattern = compile_pattern(group_by) if group_by else None
    given = [
        label
        for source in sources
        for label in read_labels(source.absolute(), tasks, yes, classes=classes)
    ]
    if since is not None:
        given = fair_only_since(given, since)
    if question:
        _warn_of_other_questions(given, question)
    given, names = name_classes(given, known_classes) if classes else (given, None)
    in_names = groups_in_names(given, pattern) if pattern and given else {}
    ids = _identify(given, memo, skip=skip)
    given = [label for label in given if label.image in ids]
    if not given:
        raise InputError(f"{sources[0]} holds no labelled photo. Fill in its answers.")
    if names and not scoring:
        names = _present_classes(given)
    if any(label.split == "test" for label in given) and not scoring:
        say(
            "note: photos marked as test are used like the rest. --holdout draws its own at random."
        )

    answers = _answers(given, ids)
    mentions: dict[str, list[Label]] = defaultdict(list)
    for label in sorted(given, key=lambda label: ids[label.image]):
        mentions[ids[label.image]].append(label)
    files = {image_id: Path(own[-1].image) for image_id, own in mentions.items()}
    with ThreadPoolExecutor(4) as threads:
        hashes = np.array(
            list(threads.map(lambda i: perceptual_hash(load_hashed(files[i], i)), files))
        )
    copies = find_copies(files, hashes, [source_photo(str(file)) for file in files.values()])
    named = [_named_groups(own, in_names) for own in mentions.values()]
    codes = {name: float(index) for index, name in enumerate(names or ["no", "yes"])}
    labels = {
        task: np.array([codes[answers[i, task]] if (i, task) in answers else np.nan for i in files])
        for task in tasks
    }
    fair = np.array([any(label.fair for label in own) for own in mentions.values()])
    groups = join_copies(list(files), copies, named)
    called = [own[-1].name or own[-1].place for own in mentions.values()]
    return Photos(files, copies, groups, fair, hashes, labels, names, named, called)


def same_question(one: str, other: str) -> bool:
    """Letter case, spacing and the marks at either end do not make another question."""
    first, second = (class_key(own).strip("'\"?. ") for own in (one, other))
    return first == second


def _warn_of_other_questions(labels: list[Label], question: str) -> None:
    for asked, place in {own.question: own.place for own in reversed(labels)}.items():
        if asked and not same_question(asked, question):
            say(
                f"warning: the labels from {place} on answer {asked!r}, and the decider's question "
                f"is {question!r}. They are used as if the two meant the same."
            )


def _identify(labels: list[Label], memo: DigestMemo, *, skip: bool) -> dict[str, str]:
    """By path, the id of each readable photo."""
    entries = (Entry(label.place, label.image, "", label.answer) for label in labels)
    ids, unreadable = identify_images(entries, Path(), memo)
    if len(unreadable) > 2 and not any(Path(name).exists() for name in (*ids, *unreadable)):
        raise InputError(
            f"none of the {len(unreadable)} labelled photos exists. A table's paths start from its "
            f"own folder, so move it or the photos back:{bullets(list(unreadable.values()), 3)}"
        )
    if not (skip and ids):
        refuse_unreadable(list(unreadable.values()), "--skip-unreadable")
    if unreadable:
        say(f"Skipped {len(unreadable)} unreadable photos:{bullets(list(unreadable.values()))}")
    return ids


def _present_classes(labels: list[Label]) -> list[str]:
    names = sorted({label.answer for label in labels})
    if len(names) < 2:
        raise InputError(f"every photo is in the class '{names[0]}'. Label photos of another too.")
    return names


def _answers(labels: list[Label], ids: dict[str, str]) -> dict[tuple[str, str], str]:
    """By image id and task. A photo that is given twice must have the same answer both times."""
    first: dict[tuple[str, str], Label] = {}
    pairs = [(first.setdefault((ids[own.image], own.task), own), own) for own in labels]
    conflicts = [
        f"{earlier.place} says {earlier.answer}, and {own.place} says {own.answer}"
        for earlier, own in pairs
        if earlier.answer != own.answer
    ]
    if conflicts:
        raise InputError(f"the same photo has both answers. Keep one:{bullets(conflicts)}")
    repeats = [f"{earlier.place} and {own.place}" for earlier, own in pairs if earlier is not own]
    if repeats:
        say(f"note: each of these photos counts once:{bullets([*dict.fromkeys(repeats)])}")
    return {key: label.answer for key, label in first.items()}


def _named_groups(mentions: list[Label], in_names: dict[str, str]) -> list[str]:
    found = ((own.group, in_names.get(own.image), source_photo(own.image)) for own in mentions)
    return sorted({plain(name) for own in found for name in own if name})
