"""Every model's logit for every labelled dev and test item, under each arm.

Beside the raw and calibrated arms stand three more ways to read the raw model: `swapped`,
`single_pass` and `paraphrase`.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.benchmark import ArmSettings
from vlmcal.analyses.deciding import DECISION, column, parts
from vlmcal.analyses.readouts import CLIPPED, FAMILY, RAW, in_both_orders, native
from vlmcal.calibration.readout import Platt, TooFewLabelsError, clipped, fit_platt
from vlmcal.data.folds import assign_folds
from vlmcal.stats.arrays import Floats


def compute(scores: pl.DataFrame, calibrators: pl.DataFrame, settings: ArmSettings) -> pl.DataFrame:
    scores = scores.filter(pl.col("split").is_in(["dev", "test"])).drop_nulls(
        ["label", "logit_yes"]
    )
    raw, swap = native(scores, settings), in_both_orders(scores).filter(wording="original")
    frames = [_arm(raw, RAW, pl.col("logit_yes"))]
    for key, rows in parts(raw, "model", "family"):
        for fit in calibrators.filter(**key).iter_rows(named=True):
            logits = pl.Series(_calibrated(rows, fit, settings), nan_to_null=True)
            frames.append(_arm(rows, fit["arm"], pl.lit(logits)))
    frames += [
        _arm(swap, "swapped", pl.col("logit_yes")),
        _arm(swap, "single_pass", pl.col("logit_yes_yes_first")),
        _arm(native(scores, settings, "paraphrase"), "paraphrase", pl.col("logit_yes")),
    ]
    return pl.concat(frames)


def _arm(rows: pl.DataFrame, arm: str, logit: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(arm=pl.lit(arm), logit=logit).select(
        "model", "arm", *DECISION, "logit", "read_share"
    )


def _calibrated(rows: pl.DataFrame, fit: dict[str, Any], settings: ArmSettings) -> Floats:
    """A family's own dev items are calibrated out of fold, so no item is scored by its own fit."""
    if fit["slope"] is None:
        return np.full(rows.height, np.nan)
    logit, label = column(rows, "logit_yes"), column(rows, "label")
    logit = clipped(logit) if fit["arm"].endswith(CLIPPED) else logit
    calibrated = Platt(fit["slope"], fit["intercept"])(logit)
    if fit["arm"].startswith(FAMILY):
        dev = np.flatnonzero(rows["split"] == "dev")
        fold = assign_folds(rows["group"][dev], settings.folds, settings.seed)
        calibrated[dev] = np.nan
        for number in np.unique(fold):
            fitted, scored = dev[fold != number], dev[fold == number]
            with suppress(TooFewLabelsError):
                calibrated[scored] = fit_platt(logit[fitted], label[fitted])(logit[scored])
    return calibrated
