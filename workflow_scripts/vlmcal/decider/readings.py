"""What a decider knows of a photo, with the model asked exactly as a study would ask it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vlmcal.analyses.features import hidden_of
from vlmcal.calibration.setup import Setup
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import SEMANTICS_VERSION, View
from vlmcal.models.spec import ModelSpec
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats
from vlmcal.strategies.readouts import YES_FIRST, Swap, swap_passes
from vlmcal.strategies.replies import read_replies
from vlmcal.templates import fill

LOGIT, HIDDEN, FEATURES = "logit", "hidden", "features"
UNREAD: Floats = np.empty(0)


class Readings(NamedTuple):
    """A row for each photo, in each part that was read."""

    logit: Floats = UNREAD  # of P(yes) by the model's swap readout
    hidden: Floats = UNREAD  # of the pass that lists yes first; no columns if the backend has none
    features: Floats = UNREAD  # of the image encoder
    looks: Floats = UNREAD  # sharpness and exposure, for the guard

    def take(self, rows: Any) -> "Readings":
        return Readings(*(part[rows] if len(part) else part for part in self))

    def columns(self, parts: Sequence[str]) -> Floats:
        """The named parts, side by side."""
        return np.column_stack([getattr(self, part) for part in parts])


@dataclass(frozen=True)
class Asker:
    model: ModelSpec
    prompt: str
    question: str

    @property
    def setup(self) -> Setup:
        return Setup.of(self.model, self.prompt, self.question, f"engine {SEMANTICS_VERSION}")

    def asks(self, image_id: str, *, both_orders: bool) -> list[Ask]:
        def prompt(options: str) -> str:
            return fill(
                self.prompt,
                question=self.question,
                form="yes or no",
                definition="",
                options=options,
            )

        passes = swap_passes(View(image_id, self.model.max_side), prompt, self.model.letter_prefix)
        asks = [
            Ask(self.question, "closed", Swap.name, request, step)
            for step, request in passes.items()
        ]
        return asks if both_orders else asks[:1]


def readings_of(outputs: pl.DataFrame, *, keep_low_mass: bool = False) -> Readings:
    """In the order of the image ids. The logit is NaN where the readout failed or had low mass."""
    replies = read_replies(outputs.drop("hidden"))
    if keep_low_mass and replies["low_mass"].any():
        say(
            "warning: the model gave almost no probability to the two letters, so this decision "
            "may mean nothing. Fit the decider again."
        )
    read = replies.select(pl.when(~pl.col("low_mass") | keep_low_mass).then("logit_yes"))
    logit = read.to_series().to_numpy().astype(np.float64)
    first = outputs.filter(step=YES_FIRST).sort("image_id")
    return Readings(
        logit, np.empty((len(logit), 0)) if first["hidden"].null_count() else hidden_of(first)
    )
