"""One head behind another's gate, both on the shared pass. The results are descriptive."""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.chaining import ChainSettings
from vlmcal.analyses.deciding import column, frame_of, pair, parts
from vlmcal.analyses.head_arms import H_SHARED
from vlmcal.names import DECISIVE
from vlmcal.stats.decisions import confidence_of

NUMBERS = ["runs", "coverage", "accuracy", "yes_answered", "confident_yes"]


def compute(predictions: pl.DataFrame, settings: ChainSettings) -> pl.DataFrame:
    gate, then = settings.chain.gate, settings.chain.then
    rows = []
    for key, own in parts(predictions.filter(test_set=DECISIVE, arm=H_SHARED), "model"):
        pools = {
            f"{then} test set": (own.filter(task=then), True),
            f"{gate} test set, labelled no": (own.filter(task=gate, label=False), False),
        }
        for name, (pool, labelled) in pools.items():
            paired = pair(pool.filter(head=then), pool.filter(head=gate))
            chained = _rules(paired, labelled, settings.threshold)
            rows += [key | {"photos": name, "n": paired.height} | row for row in chained]
    return frame_of(rows, ["model", "photos", "rule"], NUMBERS)


def _rules(paired: pl.DataFrame, labelled: bool, threshold: float) -> list[Row]:
    """On the gate's own photos the second task has no label, and any confident yes is spurious."""
    if paired.is_empty():
        return [{"note": "no photo here has both heads' answers"}]
    second, gate, label = (column(paired, name) for name in ("logit", "other", "label"))
    sure = confidence_of(gate) >= threshold
    rules = {
        "no gate": np.ones(len(gate), dtype=bool),
        "unless a confident no": ~(sure & (gate < 0)),
        "only on a confident yes": sure & (gate >= 0),
    }
    rows = []
    for rule, runs in rules.items():
        answered = runs & (confidence_of(second) >= threshold)
        row: Row = {"rule": rule, "runs": runs.mean(), "coverage": answered.mean()}
        row["confident_yes"] = (answered & (second >= 0)).mean()
        if labelled and answered.any():
            row["accuracy"] = ((second >= 0) == label)[answered].mean()
        if labelled and label.any():
            row["yes_answered"] = answered[label == 1].mean()
        rows.append(row)
    return rows
