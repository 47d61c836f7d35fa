"""A logistic head on a frozen model's hidden state, and the folder in which it is stored."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from vlmcal.calibration.readout import Platt
from vlmcal.calibration.setup import Setup, mismatch
from vlmcal.checksums import check_number, edited, is_edited, read_stored, write_checked
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Floats

FORMAT_VERSION = 1
CARD, WEIGHTS = "head.json", "head.safetensors"


class Head(NamedTuple):
    mean: Floats
    sd: Floats
    weights: Floats
    intercept: float
    platt: Platt | None = None

    def logit(self, hidden: Floats) -> Floats:
        raw = (hidden - self.mean) / self.sd @ self.weights + self.intercept
        return np.asarray(self.platt(raw) if self.platt else raw)


def save_head(head: Head, folder: Path, setup: Setup, about: dict[str, Any]) -> None:
    folder.mkdir(parents=True)
    arrays = {name: np.ascontiguousarray(getattr(head, name)) for name in ("mean", "sd", "weights")}
    (folder / WEIGHTS).write_bytes(save(arrays))
    card = {
        "format_version": FORMAT_VERSION,
        **about,
        "setup": setup.stored(),
        "intercept": head.intercept,
        "platt": head.platt and head.platt.stored(),
        "weights_sha256": file_digest(folder / WEIGHTS),
    }
    write_checked(folder / CARD, card)


def load_head(folder: Path, setup: Setup) -> Head:
    """Refuses an edit, and another setup, under which the head would give confident nonsense."""
    file = folder / CARD
    card = read_stored(file, FORMAT_VERSION)
    try:
        content = (folder / WEIGHTS).read_bytes()
        if card["weights_sha256"] != hashlib.sha256(content).hexdigest():
            raise InputError(
                f"{file} was saved with another {WEIGHTS} than the one beside it. Restore both, "
                "or fit the head again."
            )
        problem, platt = mismatch(card["setup"], setup), card["platt"]
        platt = None if platt is None else stored_platt(file, platt)
        head = Head(**load(content), intercept=card["intercept"], platt=platt)
    except (OSError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(f"{file} holds no readable head ({error}). Fit it again.") from None
    if is_edited(card):
        raise edited(file)
    check_number(file, "intercept", head.intercept)
    if problem:
        raise InputError(f"the head in {file} {problem}")
    return head


def stored_platt(file: Path, values: dict[str, Any]) -> Platt:
    platt = Platt(**values)
    check_number(file, "platt.slope", platt.slope)
    check_number(file, "platt.intercept", platt.intercept)
    return platt
