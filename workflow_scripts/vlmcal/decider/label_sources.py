"""What tables, folders and logs say about each photo, before any photo is opened."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from vlmcal import registry
from vlmcal.data import cells
from vlmcal.data.answers import tidy
from vlmcal.data.classes import UNLABELLED, Photo, class_key, split_folders
from vlmcal.data.entries import DatasetSpec
from vlmcal.data.formats.folders import Folders
from vlmcal.data.formats.format import ClassFormat, read_entries
from vlmcal.data.formats.table import read_rows
from vlmcal.data.tables import column_name
from vlmcal.decider.log.database import deciders, reading
from vlmcal.decider.log.dates import when
from vlmcal.decider.log.labels import is_log, labelled, upload_names
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say

ANSWER = "answer"  # the task of a decider that has one, and its column
DEFERRED = "deferred"  # the column that marks the rows of a sheet
DRAWN, RANDOM = "drawn", "random"  # the column that says why a photo was labelled, and a fair why


@dataclass(frozen=True)
class Label:
    """One answer about one photo, from one place."""

    place: str
    image: str  # a whole path
    task: str
    answer: str  # yes or no, or a class's name as it was written
    fair: bool = True  # false if the photo is there only because something picked it
    group: str | None = None
    split: str | None = None
    question: str = ""  # where the source says what was asked
    sent_as: str | None = None  # in a log, which renames its photos: the name, or "" if it had none
    time: float | None = None  # in a log: when the photo was decided

    @property
    def name(self) -> str:
        """What people call the photo's file."""
        return Path(self.image).name if self.sent_as is None else self.sent_as


def plain(text: str) -> str:
    """One spelling, whatever the case, width and spacing. `photos.json` depends on it."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_labels(source: Path, tasks: list[str], yes: list[str], *, classes: bool) -> list[Label]:
    if not source.exists():
        raise InputError(f"{source}: no such table or folder.")
    if not source.is_dir():
        return _from_table(source, tasks, classes=classes)
    if is_log(source):
        return _from_log(source, tasks, classes=classes)
    folder = split_folders(source)[0][0]
    marked = registry.format.names(lambda own: own.marker and (folder / own.marker).exists())
    if not marked and len(tasks) > 1:
        raise InputError(
            f"{source}: a photo lies in one folder, so folders cannot label several tasks. Give a "
            "table with a column for each."
        )
    data_format = marked[0] if marked else Folders.name
    if classes:
        return _classes_from_folder(source, data_format)
    return [own for task in tasks for own in _from_folder(source, data_format, task, yes)]


def fair_only_since(labels: list[Label], since: float) -> list[Label]:
    """After a change, only the audits that came later are a fair sample of today's photos."""
    if all(own.time is None for own in labels):
        raise InputError(
            "--since goes by the times in a log, and no label comes from one. Add the folder of "
            "'vlmcal serve --log' to the labels, and have staff answer its queue."
        )
    audits = {own.image: own.time for own in labels if own.fair and own.time is not None}
    recent = {image for image, time in audits.items() if time >= since}
    if not recent:
        last = f"The last is from {when(max(audits.values()))}." if audits else "There is none."
        raise InputError(
            f"no answered audit is from {when(since)} or later. {last} Give an earlier --since, "
            "or have staff answer more of the queue."
        )
    say(f"{len(recent)} of {len(audits)} answered audits are from {when(since)} or later.")
    if len(recent) == len(audits):
        say("note: if the log began before the change, give a later --since. It may have a time.")
    return [replace(own, fair=own.image in recent) for own in labels]


def _from_folder(source: Path, data_format: str, task: str, yes: list[str]) -> list[Label]:
    meaning_yes = (yes or ["yes"]) if task == ANSWER else [task]
    try:
        found = read_entries(DatasetSpec.of_classes(source, data_format, meaning_yes), source)
    except InputError as error:
        unnamed = task == ANSWER and not yes and "no class 'yes'" in str(error)
        hint = " Name the classes that mean yes with --yes." if unnamed else ""
        raise InputError(f"{error}{hint}") from None
    return [
        Label(e.place, str(source / e.image), task, e.answer, group=e.group, split=e.split)
        for e in found
    ]


def _classes_from_folder(source: Path, data_format: str) -> list[Label]:
    reader = registry.format.make(data_format, {})
    if not isinstance(reader, ClassFormat):
        raise InputError(
            f"{source}: the format '{data_format}' answers only yes or no. For several classes, "
            "give a table, a Roboflow export or a folder for each class."
        )
    photos, _ = reader.photos(source)
    _check_inner_folders(photos, source)
    labels, unclear, unlabelled = [], [], Counter[str]()
    for photo in photos:
        names = {class_key(name): name for name in sorted(photo.classes)}
        meant = [name for key, name in names.items() if not UNLABELLED.fullmatch(key)]
        if len(meant) == 1:
            image = str(source / photo.image)
            labels.append(Label(photo.place, image, ANSWER, meant[0], split=photo.split))
        elif names and not meant:
            unlabelled[min(names.values())] += 1
        else:
            unclear.append(f"{photo.image} is in {' and '.join(meant) or 'no class'}")
    if unclear:
        raise InputError(
            f"{source}: each photo needs exactly one class, and {len(unclear)} of {len(photos)} "
            "have several or none. Correct or remove them. If a photo can truly be in several, "
            f"ask yes or no about each class instead, with --yes or --task:{bullets(unclear)}"
        )
    for name, count in unlabelled.items():
        say(f"{source}: left out the {count} photos of '{name}', as unlabelled.")
    return labels


def _check_inner_folders(photos: list[Photo], source: Path) -> None:
    """Class folders that lie inside a folder for each batch would make the batches the classes."""
    classes = {class_key(name) for photo in photos for name in photo.classes}
    holders: dict[str, set[str]] = defaultdict(set)
    for photo in photos:
        for folder in photo.folders:
            holders[class_key(folder)].update(photo.classes)
    rule = f"{source}: a photo's class is the first folder that it lies in"
    misplaced = [
        f"'{holder}' holds a folder '{key}'"
        for key in sorted(holders)
        for holder in sorted(holders[key])
        if key != class_key(holder)
        and (key in classes or UNLABELLED.fullmatch(key))
        and not UNLABELLED.fullmatch(class_key(holder))
    ]
    if misplaced:
        raise InputError(f"{rule}. Move these folders out:{bullets(misplaced)}")
    if shared := sorted(key for key, own in holders.items() if len(own) > 1):
        say(
            f"warning: {rule}, but several hold a folder '{shared[0]}'. If those are the classes, "
            "give each outer folder separately."
        )


def _from_table(table: Path, tasks: list[str], *, classes: bool) -> list[Label]:
    """An empty answer is no label: staff need not finish a sheet."""
    rows = read_rows(table, [*map(column_name, tasks)], ["group"], table.parent)
    if len({entry.question for entry, _ in rows} - {""}) > 1:
        raise InputError(
            f"{table} holds several questions, and a decider answers one. Keep its rows."
        )
    written, blank = [], 0
    for entry, row in rows:
        if not entry.image:
            raise InputError(
                f"{entry.place}: the image is empty. Name the photo, or remove the row."
            )
        image, given = str(table.parent / entry.image), {t: row[column_name(t)] for t in tasks}
        fair = not row.get(DEFERRED) and tidy(plain(row.get(DRAWN, RANDOM))) == RANDOM
        blank += not any(given.values())
        written += [
            Label(
                entry.place,
                image,
                task,
                given[task],
                fair,
                entry.group,
                entry.split,
                entry.question,
            )
            for task in filter(given.get, tasks)
        ]
    labels = _understood(written, table, classes=classes)
    for task in [] if classes else tasks:
        counts = Counter(own.answer for own in written if own.task == task).most_common()
        lines = [f"{cell}: {n} rows, {cells.yes_or_no(cell) or 'left out'}" for cell, n in counts]
        if lines:
            say(f"The column '{task}' of {table}:{bullets(lines, len(lines))}")
    if picked := len({own.place for own in labels if not own.fair}):
        say(f"{table}: {picked} rows were deferred or not drawn at random, so are no fair sample.")
    if blank:
        say(f"{table}: left out {blank} rows that have no answer.")
    return labels


def _from_log(folder: Path, tasks: list[str], *, classes: bool) -> list[Label]:
    verdicts, names = labelled(folder), upload_names(folder)
    with reading(folder) as db:
        question = next((own["question"] for own in deciders(db)), "")
    held = sorted({task for own in verdicts for task in own.answers})
    if others := [task for task in held if task not in tasks]:
        if others == held:
            raise InputError(
                f"{folder} has verdicts on {' and '.join(map(repr, held))}, and none on "
                f"{' or '.join(map(repr, tasks))}. Give the log of a decider with the same tasks."
            )
        say(f"{folder}: left out the verdicts on {' and '.join(map(repr, others))}.")
    written = [
        Label(
            *(own.place, str(own.photo), task, answer, own.fair),
            question=question,
            sent_as=names.get(own.photo, ""),
            time=own.time,
        )
        for own in verdicts
        for task, answer in own.answers.items()
        if task in tasks
    ]
    labels = _understood(written, folder, classes=classes)
    fair = sum(own.fair for own in verdicts)
    say(f"{folder}: {len(verdicts)} photos have a verdict, of which {fair} were drawn at random.")
    return labels


def _understood(written: list[Label], source: Path, *, classes: bool) -> list[Label]:
    """The labels without those of "can't tell", and with a plain yes or no unless of classes."""
    labels = [own for own in written if not cells.is_cannot_tell(own.answer)]
    if len(labels) < len(written):
        say(f'{source}: left out {len(written) - len(labels)} answers of "{cells.CANNOT_TELL}".')
    if classes:
        return labels
    says_yes = [cells.label(own.answer, f"{own.place}: '{own.task}'") for own in labels]
    return [
        replace(own, answer="yes" if yes else "no")
        for own, yes in zip(labels, says_yes, strict=True)
    ]
