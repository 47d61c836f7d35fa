"""A threshold chosen on each family's development items, and what it gives: as in Section 8."""

import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import (
    NO_LOGITS,
    SELECTIVE,
    column,
    describe_at,
    frame_of,
    parts,
    with_intervals,
)
from vlmcal.analyses.operating_point import OperatingSettings
from vlmcal.analyses.readouts import FAMILY
from vlmcal.calibration.readout import lowest_threshold
from vlmcal.stats.decisions import Decisions


def compute(arms: pl.DataFrame, settings: OperatingSettings) -> pl.DataFrame:
    rows = []
    for key, own in parts(arms.filter(arm=FAMILY), "model", "family"):
        dev, scored = (
            own.filter(split="dev").drop_nulls("logit"),
            own.filter(split=settings.evaluated),
        )
        row: Row = key | {"split": settings.evaluated, "n": scored.height, "note": NO_LOGITS}
        if dev.height:
            seen = Decisions(column(dev, "label"), column(dev, "logit"))
            row["threshold"] = lowest_threshold(seen.correct, seen.confidence, settings.target)
            row["note"] = "no threshold reaches the target on the dev split"
        if row.get("threshold") is not None:
            row["dev_answered"] = (seen.confidence >= row["threshold"]).sum()
            row |= describe_at(scored, row["threshold"], settings)
        rows.append(row)
    numbers = ["threshold", "dev_answered", *with_intervals(SELECTIVE)]
    return frame_of(rows, ["split", "model", "family"], numbers)
