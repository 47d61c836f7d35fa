"""The two ways from a reading to a calibrated P(yes), and how each is stored."""

import json
from pathlib import Path

from vlmcal.calibration.head import CARD, FORMAT_VERSION, Head, load_head, save_head
from vlmcal.calibration.readout import Platt
from vlmcal.calibration.setup import Setup, mismatch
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
    stored = {"format_version": FORMAT_VERSION, "setup": setup._asdict(), "platt": scorer._asdict()}
    (folder / READOUT_FILE).write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")


def load_scorer(folder: Path, setup: Setup) -> Scorer:
    if (folder / CARD).exists():
        return load_head(folder, setup)
    try:
        stored = json.loads((folder / READOUT_FILE).read_bytes())
        problem, platt = mismatch(stored["setup"], setup), Platt(**stored["platt"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} holds no readable calibrator ({error}). Fit it again."
        ) from None
    if problem:
        raise InputError(f"the calibrator in {folder} {problem}")
    return platt
