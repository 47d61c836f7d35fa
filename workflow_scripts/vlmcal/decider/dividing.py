"""Divide the labelled photos into those to fit on and those held out, and refuse too few."""

from typing import Any

import numpy as np

from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.photos import ANSWER, Photos
from vlmcal.digests import seed_from
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Mask

FEWEST_OF_EACH = 10  # so that every fold, and every fold within it, has each answer
FEWEST_GROUPS = 3  # likewise, where photos come in groups


def divide(photos: Photos, task: str, options: FitOptions) -> tuple[Mask, Mask]:
    """The photos to fit on, and those held out: one of each group, so that they are independent.

    A photo's side depends on its group and the seed alone, so adding photos moves none. One that
    was picked, and not drawn at random, is never held out.
    """
    label, groups = photos.labels[task], np.array(photos.groups)
    known = ~np.isnan(label)
    aside = np.array(
        [seed_from("holdout", options.seed, g) / 16**32 < options.holdout for g in photos.groups]
    )
    aside &= np.isin(groups, groups[photos.fair])
    fitting, held_out = known & ~aside, np.zeros(len(label), dtype=bool)
    candidates = np.flatnonzero(known & aside & photos.fair)
    held_out[candidates[np.unique(groups[candidates], return_index=True)[1]]] = True

    def count(names: Any) -> dict[str, int]:
        answers = dict(enumerate(photos.classes)) if photos.classes else {1: "yes", 0: "no"}
        return {
            answer: len({*np.array(names)[fitting & (label == value)]})
            for value, answer in answers.items()
        }

    named = "" if task == ANSWER else f" for '{task}'"
    left = ", once the held-out ones are set aside" if options.holdout else ""
    if min((distinct := count(photos.copies)).values()) < FEWEST_OF_EACH:
        needed = round(FEWEST_OF_EACH / max(1 - options.holdout, 0.1) * 1.3)
        raise InputError(
            f"too few labels{named}: {_listed(distinct)} among distinct photos{left}. At "
            f"least {needed if options.holdout else FEWEST_OF_EACH} of each would do, and about "
            "100 of each make a useful decider."
        )
    if min((spread := count(groups)).values()) < FEWEST_GROUPS:
        raise InputError(
            f"too few groups{named}: the groups with each answer number {_listed(spread)}{left}. "
            f"Each answer needs {FEWEST_GROUPS}, or nothing can show that the "
            "decider knows the answer and not the group. Label photos of further groups"
            + (", or leave out the guarantee and --holdout." if options.holdout else ".")
        )
    if options.promises and not held_out.any():
        raise InputError(
            f"no photo{named} is held out, so nothing can be certified. Raise --holdout, or "
            "label more photos. Those that were deferred or picked are never held out, nor are "
            "those from before a --since."
        )
    return fitting, held_out


def _listed(counts: dict[str, int]) -> str:
    *first, last = (f"{count} {answer}" for answer, count in counts.items())
    return f"{', '.join(first)} and {last}"
