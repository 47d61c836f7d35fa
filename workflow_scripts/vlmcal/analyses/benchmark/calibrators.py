"""Fit Platt scaling for each model, family and arm, on development data only."""

import polars as pl

from vlmcal.analyses.deciding import column, frame_of, parts
from vlmcal.analyses.readouts import CLIPPED, FAMILY, SHARED, native
from vlmcal.analyses.settings import Readouts
from vlmcal.calibration.readout import TooFewLabelsError, clipped, fit_platt


def compute(scores: pl.DataFrame, settings: Readouts) -> pl.DataFrame:
    rows = []
    for key, own in parts(native(scores, settings), "model"):
        dev = own.filter(split="dev").drop_nulls(["label", "logit_yes"])
        for family in own["family"].unique(maintain_order=True):
            pools = {
                SHARED: dev.filter(pl.col("family") != family),
                FAMILY: dev.filter(family=family),
            }
            for arm, pool in pools.items():
                logit = column(pool, "logit_yes")
                for ending, values in (("", logit), (CLIPPED, clipped(logit))):
                    row = key | {"family": family, "arm": arm + ending, "n": pool.height}
                    try:
                        fit = fit_platt(values, column(pool, "label"))
                        rows.append(row | fit._asdict() | {"note": fit.warning})
                    except TooFewLabelsError as error:
                        whose = "other families" if arm == SHARED else "this family"
                        rows.append(row | {"note": f"{error} in the dev split of {whose}"})
    return frame_of(rows, ["model", "family", "arm"], ["slope", "intercept"])
