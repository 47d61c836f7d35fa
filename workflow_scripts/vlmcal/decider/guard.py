"""The guard, which tells when a photo is unlike those that a decider was fitted on."""

import hashlib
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
from vlmcal.stats.arrays import Floats, Integers, same_length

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
MOST_PHOTOS = 2000
FOLDS = 5
LEAST_MARGIN = {"blank": 1.1, "dark": 0.7, "bright": 0.7, "blur": 0.7, SUBJECT: 0.2}

Names = Sequence[str] | NDArray[np.generic]


class Reference(NamedTuple):
    """The fitting photos' features, with each column centred and scaled."""

    centre: Floats
    scale: Floats
    photos: NDArray[np.float16]
    rank: int

    def distances(self, features: Floats) -> Floats:
        """The logarithm of each row's distance to its `rank`-th nearest fitting photo."""
        rows = (features - self.centre) / self.scale
        parts = np.array_split(rows, len(rows) // MOST_PHOTOS + 1)
        return np.concatenate([_nearest(_squares(part, self.photos), self.rank) for part in parts])


class Guard(NamedTuple):
    limits: dict[str, float]
    reference: Reference | None

    def faults(self, features: Floats, looks: Floats) -> list[str | None]:
        """For each row, None or the first of FAULTS whose limit it passes."""
        scores = dict(zip(LOOKS, np.reshape(looks, (-1, len(LOOKS))).T, strict=True))
        if self.reference:
            scores[SUBJECT] = self.reference.distances(features)
        # Written so that a score that is not a number counts as a fault.
        passed = np.column_stack([~(own <= self.limits[word]) for word, own in scores.items()])
        words = list(scores)
        return [words[row.argmax()] if row.any() else None for row in passed]


def fit_guard(features: Floats, looks: Floats, groups: Names, copies: Names | None = None) -> Guard:
    """Features without columns give a guard that checks only the looks."""
    same_length(features=features, looks=looks, groups=groups)
    rows = np.unique(_numbered(copies, len(looks)), return_index=True)[1]
    rows = np.random.default_rng(0).permutation(rows)[:MOST_PHOTOS]
    features, looks, group = features[rows], looks[rows], _numbered(groups, len(looks))[rows]
    limits = {word: _limit(word, own) for word, own in zip(LOOKS, looks.T, strict=True)}
    if not features.shape[1] or len(rows) < 2:
        return Guard(limits, None)
    rank = min(3, len(rows) - 1)
    if len(rows) - np.bincount(group).max() < rank:
        group = np.arange(len(rows))
    centre, variance = features.mean(axis=0), features.var(axis=0)
    scale = np.sqrt(variance + np.median(variance) + 1e-12)
    photos = ((features - centre) / scale).astype(np.float16)
    squares = np.where(group[:, None] == group, np.inf, _squares(photos, photos))
    limits[SUBJECT] = _limit(SUBJECT, _nearest(squares, rank))
    return Guard(limits, Reference(centre, scale, photos, rank))


def faults_out_of_fold(
    features: Floats, looks: Floats, groups: Names, copies: Names | None = None
) -> list[str | None]:
    """Each photo's fault according to a guard that was fitted without its group."""
    group, copy = _numbered(groups, len(looks)), _numbered(copies, len(looks))
    fold = assign_folds(group if group.any() else copy, FOLDS, seed=0)
    faults = np.full(len(looks), None)
    for number in np.unique(fold) if fold.any() else ():
        own = fold == number
        guard = fit_guard(features[~own], looks[~own], group[~own], copy[~own])
        faults[own] = guard.faults(features[own], looks[own])
    return list(faults)


def _numbered(names: Names | None, count: int) -> Integers:
    return np.arange(count) if names is None else np.unique(names, return_inverse=True)[1]


def _limit(word: str, scores: Floats) -> float:
    middle, high = np.quantile(scores, [0.5, 0.9], method="lower")
    return float(middle + max(3 * (high - middle), LEAST_MARGIN[word]))


def _squares(rows: NDArray[np.floating], photos: NDArray[np.floating]) -> Floats:
    """The mean squared difference between each row and each photo."""
    rows, photos = rows.astype(np.float64), photos.astype(np.float64)
    squares = (rows**2).sum(axis=1)[:, None] + (photos**2).sum(axis=1) - 2 * rows @ photos.T
    return np.asarray(squares / rows.shape[1])


def _nearest(squares: Floats, rank: int) -> Floats:
    return np.log(np.maximum(np.partition(squares, rank - 1, axis=1)[:, rank - 1], 1e-4)) / 2


def save_guard(guard: Guard, folder: Path) -> None:
    arrays = guard.reference._asdict() if guard.reference else {}
    rank = arrays.pop("rank", None)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ARRAYS_FILE).write_bytes(
        save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
    )
    content = {
        "format_version": FORMAT_VERSION,
        "limits": guard.limits,
        "rank": rank,
        "arrays_sha256": file_digest(folder / ARRAYS_FILE),
    }
    write_checked(folder / GUARD_FILE, content)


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
        rank, limits = content["rank"], content["limits"]
        for word in (*LOOKS, SUBJECT) if rank else LOOKS:
            check_number(file, f"limits.{word}", limits[word])
        return Guard(limits, Reference(**load(arrays), rank=rank) if rank else None)
    except (OSError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"{file} holds no readable guard ({error}). Restore it, or fit the decider again."
        ) from None
