"""Fit each task's head on random subsets of its training set."""

import polars as pl

from vlmcal.analyses.deciding import frame_of
from vlmcal.analyses.few_shots import draw_subsets
from vlmcal.analyses.head_arms import H_TASK, passes, tested, training
from vlmcal.analyses.learning_curve import DrawSettings
from vlmcal.names import DECISIVE


def compute(scores: pl.DataFrame, features: pl.DataFrame, settings: DrawSettings) -> pl.DataFrame:
    rows = []
    for task, test_sets in settings.tasks.items():
        own, key = (
            passes(scores, features, H_TASK, task),
            {"model": scores["model"][0], "task": task},
        )
        sides = training(own), tested(own, test_sets[DECISIVE])
        drawn = draw_subsets(*sides, settings.learning_curve, {"auroc": "auroc"}, settings)
        rows += [key | row for row in drawn]
    return frame_of(rows, ["model", "task"], ["labels", "draw", "head_auroc", "platt_auroc"])
