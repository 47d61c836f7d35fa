"""The ways from a reading to calibrated probabilities, and how each is stored."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vlmcal.calibration.head import CARD, FORMAT_VERSION, Head, load_head, save_head, stored_platt
from vlmcal.calibration.readout import Platt
from vlmcal.calibration.setup import Setup, mismatch
from vlmcal.checksums import edited, is_edited, read_stored, write_checked
from vlmcal.decider.readings import LOGIT, Readings
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Floats

READOUT_FILE = "readout.json"


class Heads(NamedTuple):
    """One head for a yes or no, or one for each class."""

    reads: tuple[str, ...]  # the parts of the readings that they take, side by side
    each: list[Head]


Scorer = Heads | Platt


def score(scorer: Scorer, readings: Readings) -> Floats:
    """The logit of P(yes), or a column for each class, whose softmax gives their probabilities."""
    if isinstance(scorer, Platt):
        return scorer(readings.logit)
    columns = readings.columns(scorer.reads)
    logits = [head.logit(columns) for head in scorer.each]
    return logits[0] if len(logits) == 1 else np.column_stack(logits)


def parts_read(scorer: Scorer) -> tuple[str, ...]:
    return (LOGIT,) if isinstance(scorer, Platt) else scorer.reads


def head_folders(folder: Path, count: int) -> list[Path]:
    """Classes go by number, so that no name from a file becomes a path."""
    return [folder] if count == 1 else [folder / f"class-{n}" for n in range(count)]


def save_scorer(scorer: Scorer, folder: Path, setup: Setup) -> None:
    if isinstance(scorer, Heads):
        for head, own in zip(scorer.each, head_folders(folder, len(scorer.each)), strict=True):
            save_head(head, own, setup, {})
        return
    folder.mkdir(parents=True)
    stored = {"format_version": FORMAT_VERSION, "setup": setup.stored(), "platt": scorer.stored()}
    write_checked(folder / READOUT_FILE, stored)


def load_scorer(folder: Path, setup: Setup, reads: tuple[str, ...], heads: int) -> Scorer:
    if heads > 1 or (folder / CARD).exists():
        return Heads(reads, [load_head(own, setup) for own in head_folders(folder, heads)])
    if not (file := folder / READOUT_FILE).exists():
        raise InputError(f"{folder} has no {CARD} and no {READOUT_FILE}. Restore it, or fit again.")
    stored = read_stored(file, FORMAT_VERSION)
    if is_edited(stored):
        raise edited(file)
    try:
        problem, platt = mismatch(stored["setup"], setup), stored_platt(file, stored["platt"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{file} holds no readable calibrator ({error}). Fit it again.") from None
    if problem:
        raise InputError(f"the calibrator in {file} {problem}")
    return platt
