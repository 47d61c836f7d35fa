"""The guard, which tells when a photo is unlike those that a decider was fitted on."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from vlmcal.checksums import CHECKSUM, check_number, edited, is_edited, read_stored, write_checked
from vlmcal.data.folds import assign_folds
from vlmcal.decider.looks import LOOKS
from vlmcal.decider.looks import looks_of as looks_of
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Floats, Integers, Mask, same_length

FORMAT_VERSION = 1
GUARD_FILE, ARRAYS_FILE = "guard.json", "guard.safetensors"
SUBJECT = "subject"
FAULTS = {
    "blank": "It shows almost nothing.",
    "dark": "It is much darker than the labelled photos.",
    "bright": "It is much brighter than the labelled photos.",
    "blur": "It is much more blurred than the labelled photos.",
    SUBJECT: "It shows something unlike the labelled photos.",
}
MOST_PHOTOS = 2000  # A sample of this many stands for a larger set, so the guard stays small.
NEIGHBOURS = 5
FOLDS = 5
# A limit lies this many times as far from the fitting photos' median as their 90th percentile.
LOOK_REACH, SUBJECT_REACH = 2.5, 1.7
SUBJECT_MARGIN = math.log(1.9)  # A few photos often understate their own variety.
LEAST_DISTANCE = 1e-3  # Less than this is rounding.

Names = Sequence[str] | NDArray[np.generic]


class Reference(NamedTuple):
    """The fitting photos' features, with each column centred and scaled."""

    centre: Floats
    scale: Floats
    photos: NDArray[np.float32]

    def distances(self, features: Floats) -> Floats:
        return _distances((features - self.centre) / self.scale, self.photos)


class Guard(NamedTuple):
    """A limit for each look, and for the distance from the reference if there is one."""

    limits: dict[str, float]
    reference: Reference | None

    def faults(self, features: Floats, looks: Floats) -> list[str | None]:
        """For each row, None or the word of the first limit that it passes."""
        if not len(looks):
            return []
        scores = dict(zip(LOOKS, looks.T, strict=True))
        words = [look.fault for look in LOOKS.values()]
        if self.reference:
            scores[SUBJECT] = self.reference.distances(features)
            words.append(SUBJECT)
        # A score that is not a number is within no limit.
        within = np.column_stack([own <= self.limits[name] for name, own in scores.items()])
        return [None if row.all() else words[row.argmin()] for row in within]


def fit_guard(features: Floats, looks: Floats, groups: Names, copies: Names | None = None) -> Guard:
    """Photos that share a name in `copies` count once.

    Features without columns give a guard that checks only the looks.
    """
    same_length(features=features, looks=looks, groups=groups)
    rows = np.unique(_numbered(copies, len(looks)), return_index=True)[1]
    rows = np.random.default_rng(0).permutation(rows)[:MOST_PHOTOS]
    limits = {}
    for (name, look), scores in zip(LOOKS.items(), looks.T, strict=True):
        # Blank frames never become a familiar kind, unless they are common.
        strays = len(rows) // 10 if look.fault == "blank" else _most_strays(len(rows))
        limits[name] = _limit(scores[rows], LOOK_REACH, look.margin, strays)
        # A blank frame is odd in every way, and would otherwise loosen every later limit.
        rows = rows[scores[rows] <= limits[name]]
    if not features.shape[1] or len(rows) <= NEIGHBOURS:
        return Guard(limits, None)
    reference, distances = _fit_reference(features[rows], _numbered(groups, len(looks))[rows])
    limits[SUBJECT] = _limit(distances, SUBJECT_REACH, SUBJECT_MARGIN, _most_strays(len(rows)))
    return Guard(limits, reference)


def faults_out_of_fold(
    features: Floats, looks: Floats, groups: Names, copies: Names | None = None
) -> list[str | None]:
    """Each photo's fault according to a guard that was fitted without its group."""
    group, copy = _numbered(groups, len(looks)), _numbered(copies, len(looks))
    fold = assign_folds(copy if _is_nearly_one(group) else group, FOLDS, seed=0)
    faults = np.full(len(looks), None)
    for number in np.unique(fold) if fold.any() else ():
        own = fold == number
        guard = fit_guard(features[~own], looks[~own], group[~own], copy[~own])
        faults[own] = guard.faults(features[own], looks[own])
    return list(faults)


def _numbered(names: Names | None, count: int) -> Integers:
    return np.arange(count) if names is None else np.unique(names, return_inverse=True)[1]


def _is_nearly_one(group: Integers) -> bool:
    """Whether one group leaves too few other photos to compare its own with."""
    return bool(len(group) - np.bincount(group).max() < NEIGHBOURS + _most_strays(len(group)))


def _most_strays(count: int) -> int:
    """So many of `count` photos may be there by mistake. More are a kind of their own."""
    return min(count // 10, max(NEIGHBOURS, count // 50))


def _limit(scores: Floats, reach: float, margin: float, strays: int) -> float:
    """A limit that strays cannot move, and that is at least `margin` above the median."""
    middle, high = np.quantile(scores, [0.5, 0.9], method="lower")
    highest_ordinary = np.sort(scores)[-1 - strays]
    return float(max(middle + reach * (high - middle), middle + margin, highest_ordinary))


def _fit_reference(features: Floats, group: Integers) -> tuple[Reference, Floats]:
    """The reference, and each photo's distance from the part of it that is outside its group."""
    strays = _most_strays(len(group))
    if _is_nearly_one(group):
        group = np.arange(len(group))
    centre, sd = features.mean(axis=0), features.std(axis=0)
    # Only a model's few huge columns are scaled down. Standardising all would magnify the noise.
    scale = np.maximum(sd, max(2 * np.quantile(sd, 0.9), 1e-4))
    photos = ((features - centre) / scale).astype(np.float16).astype(np.float32)
    related = group[:, None] == group
    # The most isolated photos are left out, or a few diagrams would make all diagrams familiar.
    gaps = np.where(related, np.inf, _squared_gaps(photos, photos))
    isolation = np.partition(gaps, NEIGHBOURS - 1, axis=1)[:, NEIGHBOURS - 1]
    kept = np.argsort(isolation, kind="stable")[: len(photos) - strays]
    distances = _distances(photos, photos[kept], hidden=related[:, kept])
    return Reference(centre, scale, photos[kept]), distances


def _distances(
    rows: NDArray[np.floating], photos: NDArray[np.float32], hidden: Mask | None = None
) -> Floats:
    """The logarithm of each row's mean squared difference from the average of its neighbours.

    Averaging cancels what is peculiar to each neighbour, which sets an ordinary photo much further
    apart from an odd one than its distance to any single neighbour does.
    """
    distances = np.empty(len(rows))
    for start in range(0, len(rows), 500):
        part = slice(start, start + 500)
        gaps = _squared_gaps(rows[part].astype(np.float32), photos)
        if hidden is not None:
            gaps[hidden[part]] = np.inf
        nearest = np.argpartition(gaps, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
        distances[part] = ((rows[part] - photos[nearest].mean(axis=1)) ** 2).mean(axis=1)
    return np.log(np.maximum(distances, LEAST_DISTANCE))


def _squared_gaps(rows: NDArray[np.float32], photos: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(
        np.vecdot(rows, rows)[:, None] + np.vecdot(photos, photos) - 2 * rows @ photos.T
    )


def save_guard(guard: Guard, folder: Path) -> None:
    arrays = {}
    if guard.reference:  # whose photos are rounded to 16 bits already
        arrays = guard.reference._asdict() | {"photos": guard.reference.photos.astype(np.float16)}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ARRAYS_FILE).write_bytes(
        save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    )
    content = {"limits": guard.limits, "arrays_sha256": file_digest(folder / ARRAYS_FILE)}
    write_checked(folder / GUARD_FILE, {"format_version": FORMAT_VERSION} | content)


def load_guard(folder: Path) -> Guard:
    """Refuses an edit, under which the decider's certificate would not hold."""
    file = folder / GUARD_FILE
    content = read_stored(file, FORMAT_VERSION)
    if CHECKSUM not in content or is_edited(content):
        raise edited(file)
    try:
        arrays = (folder / ARRAYS_FILE).read_bytes()
        if content["arrays_sha256"] != hashlib.sha256(arrays).hexdigest():
            raise edited(folder / ARRAYS_FILE)
        limits, stored, reference = content["limits"], load(arrays), None
        if stored:
            photos = stored["photos"].astype(np.float32)
            reference = Reference(stored["centre"], stored["scale"], photos)
        for name in (*LOOKS, SUBJECT) if reference else LOOKS:
            check_number(file, f"limits.{name}", limits[name])
        return Guard(limits, reference)
    except (OSError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"{file} holds no readable guard ({error}). Restore it, or fit the decider again."
        ) from None
