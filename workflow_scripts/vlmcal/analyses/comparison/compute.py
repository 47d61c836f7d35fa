"""Which of two models is better? A paired bootstrap over groups, with Holm's correction.

Each strategy is one declared family of tests: every pair of models on every metric. The pairs that
share no strategy, as an imported and a local model may not, are one more family.
"""

from collections import defaultdict
from itertools import combinations

import polars as pl

from vlmcal import registry
from vlmcal.analyses.cells import Cell, Row, broadest, cells, to_frame
from vlmcal.analyses.comparison import ACROSS, METRICS, ComparisonSettings
from vlmcal.analyses.pairing import PAIR_NUMBERS, compare_cells
from vlmcal.analyses.verdicts import LEAST_READ, judge_family

LABELS = ["dataset", "strategy", "kind", "model_a", "model_b", "metric", "verdict"]


def compute(scores: pl.DataFrame, settings: ComparisonSettings) -> pl.DataFrame:
    by_strategy: dict[str, list[Cell]] = defaultdict(list)
    by_model: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in broadest(cells(scores)):
        by_strategy[cell.key["strategy"]].append(cell)
        by_model[cell.key["model"]][cell.key["strategy"]] = cell
    families = [list(combinations(own, 2)) for own in by_strategy.values()]
    apart = (pair for pair in combinations(by_model.values(), 2) if not pair[0].keys() & pair[1])
    families.append([(_leading(a), _leading(b)) for a, b in apart])
    rows = []
    for pairs in families:
        family = [row for a, b in pairs for row in _compare(a, b, settings)]
        judge_family(family, settings, ("A better", "B better"))
        rows += family
    return to_frame(rows, LABELS, PAIR_NUMBERS)


def _leading(own: dict[str, Cell]) -> Cell:
    """A model's cell for tests across strategies, chosen as `scope.lead` chooses."""
    leads = registry.strategy.names(lambda strategy: strategy.leads)
    return max(own.values(), key=lambda c: (c.read_share >= LEAST_READ, c.key["strategy"] in leads))


def _compare(a: Cell, b: Cell, settings: ComparisonSettings) -> list[Row]:
    strategies = dict.fromkeys(cell.key["strategy"] for cell in (a, b))
    names = {"model_a": a.key["model"], "model_b": b.key["model"]}
    names["strategy"] = ACROSS.join(strategies)
    metrics = list(METRICS) if a.scored.height or b.scored.height else ["accuracy"]
    return [row | names for row in compare_cells(a, b, metrics, settings)]
