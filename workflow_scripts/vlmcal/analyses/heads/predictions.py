"""Each arm's logit for each item of each test set, from the heads as they were stored."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit as logit_of

from vlmcal.analyses.deciding import DECISION, column
from vlmcal.analyses.features import hidden_of
from vlmcal.analyses.head_arms import (
    BASELINE,
    H_SHARED,
    H_TASK,
    R0,
    R1_CLIPPED,
    SET,
    WORDINGS,
    passes,
    tested,
)
from vlmcal.analyses.head_fits.training import read_fits
from vlmcal.analyses.heads import PredictionSettings
from vlmcal.calibration.head import load_head
from vlmcal.calibration.readout import Platt, clipped
from vlmcal.calibration.setup import Setup
from vlmcal.names import DECISIVE
from vlmcal.stats.arrays import Floats


def predict(
    scores: pl.DataFrame,
    features: pl.DataFrame,
    stated: pl.DataFrame | None,
    folder: Path,
    settings: PredictionSettings,
) -> pl.DataFrame:
    """A shared head also reads the other tasks' photos; `head` says whose head a row is from."""
    fits, frames = read_fits(folder, "").to_dicts(), []
    for task, test_sets in settings.tasks.items():
        read = {arm: passes(scores, features, arm, task) for arm in WORDINGS}
        for name, datasets in test_sets.items():
            rows = {arm: tested(own, datasets) for arm, own in read.items()}
            found = [(task, R0, rows[H_TASK], column(rows[H_TASK], "logit_yes"))]
            found += _fitted_arms(task, rows, fits, folder, settings.setup)
            if stated is not None and name != DECISIVE:
                found.append((task, BASELINE, rows[H_TASK], _stated_logits(rows[H_TASK], stated)))
            frames += [
                items.with_columns(
                    task=pl.lit(task),
                    test_set=pl.lit(name),
                    head=pl.lit(head),
                    arm=pl.lit(arm),
                    logit=pl.Series(logits, nan_to_null=True),
                ).select(*SET, "head", "arm", *DECISION, "logit")
                for head, arm, items, logits in found
            ]
    return pl.concat(frames)


def _fitted_arms(
    task: str, rows: dict[str, pl.DataFrame], fits: list[dict[str, Any]], folder: Path, setup: Setup
) -> Iterator[tuple[str, str, pl.DataFrame, Floats]]:
    for fit in (fit for fit in fits if fit["task"] == task or fit["arm"] == H_SHARED):
        arm, items = fit["arm"], rows.get(fit["arm"], rows[H_TASK])
        logits = np.full(items.height, np.nan)
        if arm in WORDINGS and fit["c"] is not None and items.height:
            logits = load_head(folder / fit["task"] / arm, setup).logit(hidden_of(items))
        elif arm not in WORDINGS and fit["slope"] is not None:
            raw = column(items, "logit_yes")
            logits = Platt(fit["slope"], fit["intercept"])(
                clipped(raw) if arm == R1_CLIPPED else raw
            )
        yield fit["task"], arm, items, logits


def _stated_logits(items: pl.DataFrame, stated: pl.DataFrame) -> Floats:
    """A stated confidence is in the stated answer. Without both there is no probability."""
    confidence = pl.col("confidence")
    p_yes = pl.when(answer="yes").then(confidence).when(answer="no").then(1 - confidence)
    key = ["image_id", "question"]
    replies = stated.select(*key, stated=p_yes).unique(key)
    return np.asarray(
        logit_of(column(items.join(replies, on=key, how="left", maintain_order="left"), "stated"))
    )
