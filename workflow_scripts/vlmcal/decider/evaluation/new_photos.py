"""The labelled photos on which all of some deciders can fairly be scored."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from shlex import quote

from vlmcal.data.classes import class_key
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.class_names import name_key
from vlmcal.decider.decider import Decider
from vlmcal.decider.fitted_photos import read_fitted
from vlmcal.decider.log.labels import is_log
from vlmcal.decider.photos import ANSWER, Photos, read_photos, same_question
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say

PICKED = "deferred or picked"


@dataclass(frozen=True)
class LeftOut:
    image: str
    name: str
    cause: str  # PICKED, or how it is related to a photo that the decider was fitted on
    decider: str | None


@dataclass(frozen=True)
class NewPhotos:
    photos: Photos  # all that were given
    kept: list[int]
    left_out: list[LeftOut]
    warnings: list[str]


def read_new_photos(
    deciders: list[Decider],
    sources: list[Path],
    yes: list[str] | None,
    group_by: str | None,
    *,
    skip: bool,
) -> NewPhotos:
    """`yes` and `group_by` are the deciders' own where they are None."""
    warnings, first = _check_alike(deciders), deciders[0]
    has_folders = any(source.is_dir() and not is_log(source) for source in sources)
    takes_yes = has_folders and first.tasks == [ANSWER] and not first.classes
    if yes and not takes_yes:
        raise InputError(
            "--yes names a class of a folder, for a decider that has one yes/no question."
        )
    if takes_yes:
        yes = yes or _own_yes(deciders)
        warnings += [
            f"{own.folder} was fitted with --yes {_listed(fitted)}, and is scored with others."
            for own in deciders
            if (fitted := own.about.get("yes")) and _keys(fitted) != _keys(yes)
        ]
    group_by = _own_pattern(deciders) if group_by is None else group_by
    photos = read_photos(
        sources,
        first.tasks,
        yes or [],
        DigestMemo(),
        skip=skip,
        classes=bool(first.classes),
        group_by=group_by,
        question=first.question,
        scoring=True,
        known_classes=first.classes,
    )
    causes: dict[int, tuple[str, str | None]] = {}
    for decider in deciders:
        if (fitted := read_fitted(decider.folder)) is None:
            warnings.append(
                f"{decider.folder} has no list of the photos that it was fitted on, so they cannot "
                "be checked for. Any that are among these flatter it. Fitting again makes the list."
            )
            continue
        if (decider.about.get("group_by") or "") != group_by:
            warnings.append(
                f"{decider.folder} was not fitted with --group-by {quote(group_by)}, so photos "
                "from the same groups as its own may be among these, and flatter it."
            )
        for row, cause in enumerate(fitted.overlap(photos)):
            if cause:
                causes.setdefault(row, (cause, str(decider.folder)))
    causes = {row: (PICKED, None) for row, fair in enumerate(photos.fair) if not fair} | causes
    files = list(photos.files.values())
    left_out = [LeftOut(str(files[row]), photos.names[row], *causes[row]) for row in causes]
    left_out.sort(key=lambda own: own.image)
    if len(left_out) == len(files):
        counts = Counter(
            f"{own.decider} was fitted on {own.cause}" if own.decider else own.cause
            for own in left_out
        )
        lines = [f"{count} of them: {cause}" for cause, count in counts.items()]
        raise InputError(
            "no photo is left to score on. Label photos that are new, and drawn at random from all "
            f"that the decider sees. Left out:{bullets(lines)}"
        )
    kept = [row for row in range(len(files)) if row not in causes]
    return NewPhotos(photos, kept, left_out, warnings)


def _check_alike(deciders: list[Decider]) -> list[str]:
    """Deciders may word their question differently, which is worth a warning."""
    warnings = []
    for one, other in combinations(deciders, 2):
        if one.id == other.id:
            raise InputError(f"{one.folder} and {other.folder} are the same decider. Give it once.")
        if _meaning(one) != _meaning(other):
            raise InputError(
                "deciders with different tasks or answers cannot be compared. Evaluate each by "
                f"itself:{bullets([_described(one), _described(other)])}"
            )
        if one is deciders[0] and not same_question(one.question, other.question):
            warnings.append(
                f"{one.folder} asks {one.question!r}, and {other.folder} asks {other.question!r}. "
                "Both are scored on the same labels, which is right only if they mean the same."
            )
    return warnings


def _meaning(decider: Decider) -> tuple[set[str], set[str]]:
    return {*decider.tasks}, {*map(name_key, decider.classes or [])}


def _described(decider: Decider) -> str:
    tasks = "" if decider.tasks == [ANSWER] else f" on {_listed(decider.tasks)}"
    answers = f"one of {_listed(decider.classes)}" if decider.classes else "yes or no"
    return f"{decider.folder} answers {answers}{tasks}"


def _own_yes(deciders: list[Decider]) -> list[str]:
    fitted = {own.folder: list(own.about["yes"]) for own in deciders if own.about.get("yes")}
    if len({*map(_keys, fitted.values())}) > 1:
        raise InputError(
            "these deciders were fitted with different classes as yes. Evaluate each by itself, "
            f"or choose with --yes:{bullets([f'{d}: {_listed(c)}' for d, c in fitted.items()])}"
        )
    if yes := next(iter(fitted.values()), []):
        say(f"As in fitting, yes means {_listed(yes)}. --yes names other classes.")
    return yes


def _own_pattern(deciders: list[Decider]) -> str:
    fitted = {
        own.folder: str(own.about["group_by"]) for own in deciders if own.about.get("group_by")
    }
    if len({*fitted.values()}) > 1:
        raise InputError(
            "these deciders were fitted with different groups. Choose with --group-by:"
            f"{bullets([f'{folder}: {quote(own)}' for folder, own in fitted.items()])}"
        )
    if pattern := next(iter(fitted.values()), ""):
        say("As in fitting, photos are grouped by their names. --group-by '' turns that off.")
    return pattern


def _keys(classes: list[str]) -> frozenset[str]:
    return frozenset(map(class_key, classes))


def _listed(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
