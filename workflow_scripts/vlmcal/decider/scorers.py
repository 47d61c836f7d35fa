"""The two ways from a reading to a calibrated P(yes), and how each is stored."""

from pathlib import Path

from vlmcal.calibration.head import CARD, FORMAT_VERSION, Head, load_head, save_head, stored_platt
from vlmcal.calibration.readout import Platt
from vlmcal.calibration.setup import Setup, mismatch
from vlmcal.checksums import edited, is_edited, read_stored, write_checked
from vlmcal.decider.readings import Readings
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Floats

READOUT_FILE = "readout.json"
Scorer = Head | Platt


def score(scorer: Scorer, readings: Readings) -> Floats:
    """The logit of P(yes)."""
    return scorer.logit(readings.hidden) if isinstance(scorer, Head) else scorer(readings.logit)


def save_scorer(scorer: Scorer, folder: Path, setup: Setup) -> None:
    if isinstance(scorer, Head):
        save_head(scorer, folder, setup, {})
        return
    folder.mkdir(parents=True)
    stored = {"format_version": FORMAT_VERSION, "setup": setup.stored(), "platt": scorer.stored()}
    write_checked(folder / READOUT_FILE, stored)


def load_scorer(folder: Path, setup: Setup) -> Scorer:
    if (folder / CARD).exists():
        return load_head(folder, setup)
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
