"""What the model makes of a photo, asked exactly as a study would ask."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vlmcal.analyses.features import hidden_of
from vlmcal.calibration.setup import Setup
from vlmcal.confidence.question import Question
from vlmcal.confidence.replies import read_replies
from vlmcal.confidence.strategies import swap
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import SEMANTICS_VERSION, View
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats


class Readings(NamedTuple):
    """A row for each photo."""

    logit: Floats  # of P(yes) by the swap readout
    hidden: Floats  # of the pass that lists yes first. It has no columns if the backend has none

    def take(self, rows: Any) -> "Readings":
        return Readings(self.logit[rows], self.hidden[rows])


@dataclass(frozen=True)
class Asker:
    model: dict[str, Any]
    prompt: str
    question: str

    @property
    def setup(self) -> Setup:
        return Setup.of(self.model, self.prompt, self.question, f"engine {SEMANTICS_VERSION}")

    def asks(self, image_id: str, *, both_orders: bool) -> list[Ask]:
        prompts = {"swap": self.prompt, "closed_form": "yes or no"}
        settings = {"prompts": prompts, "letter_prefix": self.model["letter_prefix"]}
        view = View(image_id, self.model["max_side"])
        asks = swap.asks("swap", Question(self.question, "closed", view, settings))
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
    first = outputs.filter(step="yes_first").sort("image_id")
    return Readings(
        logit, np.empty((len(logit), 0)) if first["hidden"].null_count() else hidden_of(first)
    )
