"""Fit a head and Platt scaling on the same few development labels of each family."""

import polars as pl

from vlmcal.analyses.deciding import frame_of, parts
from vlmcal.analyses.features import with_hidden
from vlmcal.analyses.few_labels import DrawSettings
from vlmcal.analyses.few_shots import ARMS, draw_subsets
from vlmcal.analyses.readouts import native
from vlmcal.analyses.verdicts import TEST_NUMBERS
from vlmcal.stats.decisions import at


def compute(scores: pl.DataFrame, features: pl.DataFrame, settings: DrawSettings) -> pl.DataFrame:
    threshold = settings.usable_at
    metrics = {"auroc": "auroc"} | {name: at(name, threshold) for name in ("coverage", "accuracy")}
    rows = [
        key | row
        for key, own in parts(with_hidden(native(scores, settings), features), "model", "family")
        for row in draw_subsets(
            own.filter(split="dev"),
            own.filter(split="test"),
            settings.few_labels,
            metrics,
            settings,
        )
    ]
    numbers = ["labels", "draw", *(f"{arm}_{name}" for arm in ARMS for name in metrics)]
    return frame_of(rows, ["model", "family", "doubt"], [*numbers, *TEST_NUMBERS])
