"""Coverage and accuracy if yes were as rare as it is in use. No arm is refitted."""

import numpy as np
import polars as pl

from vlmcal.analyses.deciding import SELECTIVE, column, frame_of, parts
from vlmcal.analyses.head_arms import R1_CLIPPED, own_arms
from vlmcal.analyses.prevalence import PrevalenceSettings
from vlmcal.names import DECISIVE
from vlmcal.stats.decisions import Decisions, at


def compute(predictions: pl.DataFrame, settings: PrevalenceSettings) -> pl.DataFrame:
    shown = own_arms(predictions).filter(pl.col("arm") != R1_CLIPPED, test_set=DECISIVE)
    prevalence, rows = settings.prevalence, []
    for key, own in parts(shown.drop_nulls("logit"), "model", "task", "arm"):
        label = column(own, "label")
        side, seen = Decisions(label, column(own, "logit")), label.mean()
        for threshold in settings.thresholds:
            row = key | {"n": own.height, "threshold": threshold, "seen_prevalence": seen}
            if 0 < seen < 1:
                weights = np.where(label, prevalence / seen, (1 - prevalence) / (1 - seen))[None]
                row |= {name: side.metric(at(name, threshold), weights)[0] for name in SELECTIVE}
                row["note"] = None if row["coverage"] else "no item reaches the threshold"
            else:
                row["note"] = "every label is the same, so there is nothing to reweight"
            rows.append(row)
    return frame_of(rows, ["model", "task", "arm"], ["threshold", "seen_prevalence", *SELECTIVE])
