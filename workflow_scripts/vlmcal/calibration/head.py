"""A logistic head on a frozen model's hidden state, and the folder in which it is stored."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from vlmcal.calibration.readout import Platt
from vlmcal.calibration.setup import Setup, mismatch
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
        "setup": setup._asdict(),
        "intercept": head.intercept,
        "platt": head.platt and head.platt._asdict(),
        "weights_sha256": file_digest(folder / WEIGHTS),
    }
    (folder / CARD).write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")


def load_head(folder: Path, setup: Setup) -> Head:
    """Refuses another setup, under which the head would give confident nonsense."""
    try:
        card = json.loads((folder / CARD).read_bytes())
        if problem := _refusal(card, folder, setup):
            raise InputError(f"the head in {folder} {problem}")
        platt = card["platt"] and Platt(**card["platt"])
        return Head(
            **load((folder / WEIGHTS).read_bytes()), intercept=card["intercept"], platt=platt
        )
    except (OSError, json.JSONDecodeError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(f"{folder} holds no readable head ({error}). Fit it again.") from None


def _refusal(card: dict[str, Any], folder: Path, setup: Setup) -> str | None:
    if card["format_version"] > FORMAT_VERSION:
        return "was written by a newer vlmcal. Upgrade to use it."
    if card["weights_sha256"] != file_digest(folder / WEIGHTS):
        return f"has another {WEIGHTS} than it was saved with. Restore it, or fit it again."
    return mismatch(card["setup"], setup)
