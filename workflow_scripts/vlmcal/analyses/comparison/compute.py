"""Which of two models is better? A paired bootstrap over groups, with Holm's correction.

Each strategy is one declared family of tests: every pair of models on every metric.
"""

from collections import defaultdict
from itertools import combinations

import polars as pl

from vlmcal.analyses.cells import broadest, cells, to_frame
from vlmcal.analyses.comparison import ComparisonSettings
from vlmcal.analyses.pairing import FLOORS, compare_cells
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family

METRICS = ["accuracy", "ece", "ace", "auroc", "aurc", "brier"]
LABELS = ["dataset", "strategy", "kind", "model_a", "model_b", "metric", "verdict"]


def compute(scores: pl.DataFrame, settings: ComparisonSettings) -> pl.DataFrame:
    by_strategy = defaultdict(list)
    for cell in broadest(cells(scores)):
        by_strategy[cell.key["strategy"]].append(cell)
    rows = []
    for own in by_strategy.values():
        family = [
            row | {"model_a": a.key["model"], "model_b": b.key["model"]}
            for a, b in combinations(own, 2)
            for row in compare_cells(a, b, METRICS, settings)
        ]
        judge_family(family, settings, ("A better", "B better"))
        rows += family
    return to_frame(rows, LABELS, [*TEST_NUMBERS, *FLOORS])
