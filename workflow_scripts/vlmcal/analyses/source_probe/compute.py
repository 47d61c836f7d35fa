"""Can the hidden state tell a test set's sources apart? Section 9 of the yes/no paper.

Where it can and source goes with label, a head may be reading style instead of the task.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.deciding import frame_of
from vlmcal.analyses.features import hidden_of
from vlmcal.analyses.head_arms import H_TASK, passes, tested
from vlmcal.analyses.source_probe import ProbeSettings
from vlmcal.calibration.head_fitting import fit_head
from vlmcal.calibration.readout import TooFewLabelsError
from vlmcal.names import DECISIVE
from vlmcal.stats.decisions import Decisions


def compute(scores: pl.DataFrame, features: pl.DataFrame, settings: ProbeSettings) -> pl.DataFrame:
    scores, rows = scores.with_columns(source=pl.coalesce("source", "dataset")), []
    for task, test_sets in settings.tasks.items():
        own = tested(passes(scores, features, H_TASK, task), test_sets[DECISIVE])
        sources = own["source"].unique().sort()
        for source in sources:
            inside = own["source"] == source
            row = {"model": own["model"][0], "task": task, "source": source, "n": inside.sum()}
            row["share_yes"] = own.filter(inside)["label"].mean()
            try:
                label = inside.to_numpy().astype(np.float64)
                fit = fit_head(hidden_of(own), label, own["group"].to_list(), settings.seed)
                row["auroc"] = Decisions(label, fit.held_out).observed("auroc")
            except TooFewLabelsError:
                row["note"] = "the only source" if len(sources) == 1 else "too few photos to probe"
            rows.append(row)
    return frame_of(rows, ["model", "task", "source"], ["share_yes", "auroc"])
