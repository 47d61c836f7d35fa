"""Turn photos that are labelled with classes into answers to one yes/no question."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vlmcal import registry
from vlmcal.data.entries import DatasetSpec, Entry
from vlmcal.data.photo_folders import Contents, find_photos
from vlmcal.errors import InputError, bullets, suggest
from vlmcal.progress import say

SPLIT_FOLDERS = {"train": "train", "test": "test"} | dict.fromkeys(
    ["dev", "val", "valid", "validation"], "dev"
)
YES, NO, LEFT_OUT = "yes", "no", "left out"
LEAST_LIKENESS = 0.8
# Roboflow names each copy of "12.jpg" as "12_jpg.rf.<hash>.jpg". A photo that was converted or
# rotated before upload keeps its first suffix in the name too, as in "12-jpg__rotated_jpg.rf...".
_ROBOFLOW_SOURCE = re.compile(r"(.+?)(?:[-_](?:jpe?g|png|webp|bmp)(?:[-_].*)?)?\.rf\.", re.I)
UNLABELLED = re.compile(
    r"""[\W_]*(
    (un|not|non)\ ?(label+ed|annotated|classified|categori[sz]ed|sorted|assigned|tagged|reviewed)
    | (no|without|missing|needs)\ ?(label|annotation|review)s?
    | to\ ?(be\ )?(label|sort|classify|annotate|review|do)(l?e?d)?
    | can(not|\ not|[^\w\s]?\ ?t)\ ?tell
    )(\ (images|photos|data))?[\W_]*""",
    re.VERBOSE,
)
UNDECIDED = re.compile(
    r"[\W_]*(unknown|unsure|not sure|unclear|uncertain|undecided|undefined|ambiguous|maybe|misc"
    r"|skip(ped)?|ignored?|pending|null|nan|n/?a|tbd|new folder|untitled folder)?[\W_]*"
)
_COPY = re.compile(r"(?:copy of )?(.+?)(?: ?\(\d+\)| (?:copy|kopie|copie|copia)(?: \(?\d+\)?)?)*")
_NEGATION = re.compile(r"(un|in|non?|not|without|sans|ohne|kein|nicht|sin) ?|.* (free|less)$")


class Photo(NamedTuple):
    place: str
    image: str
    classes: Collection[str]
    split: str | None
    folders: tuple[str, ...] = ()  # those between its class's folder and itself


def class_key(name: str) -> str:
    """One spelling, whatever the letter case, the Unicode form and what joins the words."""
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", text).strip()


@dataclass(frozen=True)
class Meanings:
    """The keys of the classes that the user named for each answer."""

    yes: set[str]
    no: set[str]

    def of_class(self, key: str) -> str:
        if key in self.yes | self.no:
            return YES if key in self.yes else NO
        return LEFT_OUT if self.no or UNLABELLED.fullmatch(key) else NO

    def of_photo(self, keys: Collection[str]) -> str:
        """A photo in no class is a no by default, as an export lists only what was seen."""
        found = {self.of_class(key) for key in keys or [""]}
        return next(meaning for meaning in (YES, NO, LEFT_OUT) if meaning in found)

    def assumes_no(self, key: str) -> bool:
        return key not in self.no and self.of_class(key) == NO


def ask_about(
    photos: Iterable[Photo], known: Iterable[str], spec: DatasetSpec, where: Path
) -> list[Entry]:
    """Yes for a photo in any of `classes`. With `other_classes`, no only for one in those."""
    photos, names = list(photos), {class_key(name): name for name in sorted(set(known))}
    meanings = Meanings(
        *({*map(class_key, own or ())} for own in (spec.classes, spec.other_classes))
    )
    if both := meanings.yes & meanings.no:
        raise InputError(f"'{min(both)}' is in 'classes' and 'other_classes'. Remove one.")
    _check_nesting(photos, names, meanings, where)
    if missing := (meanings.yes | meanings.no).difference(names):
        name = min(missing)
        raise InputError(f"{where} has no class '{name}'. {suggest(name, sorted(names))}")
    held = [{*map(class_key, photo.classes)} for photo in photos]
    answers = [meanings.of_photo(keys) for keys in held]
    _describe(held, answers, names, meanings, where)
    _warn_of_doubtful_noes(photos, held, names, meanings, where)
    return [
        Entry(p.place, p.image, spec.question or "", a, split=p.split, group=source_photo(p.image))
        for p, a in zip(photos, answers, strict=True)
        if a != LEFT_OUT
    ]


def _check_nesting(
    photos: list[Photo], names: dict[str, str], meanings: Meanings, where: Path
) -> None:
    """A photo's class is its first folder. Refuse one that a deeper folder or a copy calls yes."""
    classes = {*names, *meanings.yes, *meanings.no}
    refused: dict[str, None] = {}
    doubted: dict[str, None] = {}
    for path in sorted({(name, *photo.folders) for photo in photos for name in photo.classes}):
        own = class_key(path[0])
        counted = meanings.of_class(own)
        for depth, key in enumerate(map(class_key, path), 1):
            copied = _COPY.fullmatch(key)
            if copied and copied[1] in meanings.yes and key not in meanings.no:
                key = copied[1]
            meant = meanings.of_class(key)
            if (key in classes or UNLABELLED.fullmatch(key)) and counted not in (meant, LEFT_OUT):
                line = f"'{'/'.join(path[:depth])}' counts as {counted}, but looks like '{key}'"
                (refused if meant == YES and meanings.assumes_no(own) else doubted)[line] = None
    rule = f"{where}: a photo's class is the first folder that it lies in"
    if refused:
        raise InputError(
            f"{rule}. Move these photos into their class's folder, or give each batch's folder "
            f"separately:{bullets(list(refused))}"
        )
    if doubted:
        say(f"warning: {rule}:{bullets(list(doubted))}")


def _describe(
    held: list[set[str]], answers: list[str], names: dict[str, str], meanings: Meanings, where: Path
) -> None:
    """Say what became of every class. A photo in several may count as another of them says."""
    counts: dict[str, Counter[str]] = {key: Counter() for key in sorted(names)}
    for keys, answer in zip(held, answers, strict=True):
        for key in keys or [""]:
            counts.setdefault(key, Counter())[answer] += 1
    lines = []
    for key, found in counts.items():
        meaning, total = meanings.of_class(key), found.total()
        line = f"{names.get(key, '(in no class)')}: {total} photo{'s' * (total != 1)}, {meaning}"
        line += " as unlabelled" if meaning == LEFT_OUT and UNLABELLED.fullmatch(key) else ""
        others = (f"; {n} of them {a} by another class" for a, n in found.items() if a != meaning)
        lines.append(line + "".join(others))
    say(f"The classes of {where}:{bullets(lines, len(lines))}")


def _warn_of_doubtful_noes(
    photos: list[Photo],
    held: list[set[str]],
    names: dict[str, str],
    meanings: Meanings,
    where: Path,
) -> None:
    """Name the classes that are a no only by default, and may not have been meant as one."""
    by_split: dict[str | None, set[str]] = defaultdict(set)
    inner: dict[str, set[str]] = defaultdict(set)
    for photo, keys in zip(photos, held, strict=True):
        by_split[photo.split] |= keys
        for key in keys:
            inner[key].update(map(class_key, photo.folders))
    doubts = []
    for key in filter(meanings.assumes_no, sorted(names)):
        splits = [split for split, keys in by_split.items() if key in keys]
        alike = [yes for yes in meanings.yes for k in (key, *inner[key]) if resembles(k, yes)]
        if alike:
            doubts.append(f"'{names[key]}' is, or holds, a name like '{names[min(alike)]}'")
        elif UNDECIDED.fullmatch(key):
            doubts.append(f"'{names[key]}' may hold photos that nobody has decided on")
        elif others := inner[key] & names.keys() - {key}:
            doubts.append(f"'{names[key]}' holds a folder named as the class '{min(others)}'")
        elif len(splits) == 1 and (lacking := meanings.yes - by_split[splits[0]]):
            doubts.append(
                f"'{names[key]}' is only in {splits[0]}, which has no '{names[min(lacking)]}'"
            )
    if doubts:
        say(
            f"warning: {where}: these classes count as no. If that is wrong, rename or move "
            f"them, or name them among the classes that mean yes:{bullets(doubts)}"
        )


def resembles(key: str, yes: str) -> bool:
    """Whether a name could be a slip for another, and is not its opposite or a numbered sibling."""
    key, yes = (re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", k)) for k in (key, yes))
    if yes in key and key != yes:
        before, _, after = key.partition(yes)
        return not (_NEGATION.fullmatch(before) or _NEGATION.fullmatch(after))
    if key != yes and (_NEGATION.match(key) or _NEGATION.match(yes)) and key[:2] != yes[:2]:
        return False
    siblings = key != yes and re.sub(r"\d+", "", key) == re.sub(r"\d+", "", yes)
    return not siblings and SequenceMatcher(None, key, yes).ratio() >= LEAST_LIKENESS


def source_photo(image: str) -> str | None:
    """The name that Roboflow's augmented copies of one photo share."""
    found = _ROBOFLOW_SOURCE.match(PurePosixPath(image).name)
    return found[1] if found else None


def split_folders(path: Path) -> list[tuple[Path, str | None]]:
    """The folders named for splits, or else the folder itself."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Give the folder that holds the data set.")
    named = [f for f in sorted(path.iterdir()) if f.name.lower() in SPLIT_FOLDERS and f.is_dir()]
    return [(folder, SPLIT_FOLDERS.get(folder.name.lower())) for folder in named or [path]]


def photos_in_splits(path: Path) -> Contents:
    """The photos of `split_folders`. Loose ones, and a folder such as `_old`, are passed over."""
    splits, contents = [folder for folder, _ in split_folders(path)], find_photos(path)
    if splits == [path]:
        return contents
    found, contents.photos = contents.photos, []
    for name in found:
        first, slash, _ = name.partition("/")
        if path / first in splits:
            contents.photos.append(name)
        elif not slash or first.startswith("_"):
            contents.passed_over["in no split's folder"].append(name)
        else:
            raise InputError(
                f"{path / first} lies beside '{splits[0].name}', which names a split, and would be "
                "left out. Move it into a split or away, or rename that one if it is a class."
            )
    return contents


def report_unlisted(path: Path, listed: Iterable[Photo]) -> None:
    """Count what lies in an export besides its annotations and the photos that they list."""
    contents = photos_in_splits(path)
    contents.passed_over["that the export does not list"] = contents.photos
    used = {photo.image for photo in listed}
    markers = {own.marker for own in registry.format.built_ins()}
    for names in contents.passed_over.values():
        names[:] = [n for n in names if n not in used and PurePosixPath(n).name not in markers]
    contents.report()
