"""Has one strategy the lowest ACE, for a model and a kind of question?

The strategy that reads lowest must beat every other, so its test is the weakest of those, and the
row names that rival. All rows are one family.
"""

from collections import defaultdict

import polars as pl

from vlmcal.analyses.cells import CELL, Cell, Row, cells, to_frame, widest_by_kind
from vlmcal.analyses.pairing import PAIR_NUMBERS, compare_cells
from vlmcal.analyses.settings import PairedTests
from vlmcal.analyses.verdicts import INCONCLUSIVE, judge_family
from vlmcal.stats.tally import Tally

LEAST_PARSED = 0.9  # or the strategies would be compared on different questions
LOWEST = "lowest"


def compute(scores: pl.DataFrame, settings: PairedTests) -> pl.DataFrame:
    contests = defaultdict(list)
    for cell in widest_by_kind(cells(scores)):
        if cell.header()["parse_rate"] >= LEAST_PARSED:
            contests[cell.key["kind"], cell.key["model"]].append(cell)
    rows = [_weakest_lead(own, settings) for _, own in sorted(contests.items()) if len(own) > 1]
    judge_family(rows, settings, (LOWEST, INCONCLUSIVE))
    return to_frame(rows, [*CELL, "rival", "metric", "verdict"], PAIR_NUMBERS)


def _weakest_lead(strategies: list[Cell], settings: PairedTests) -> Row:
    best, *rivals = sorted(
        strategies, key=lambda c: Tally.of(c.correct, c.confidence).ace(settings.bins)[0]
    )
    tests: list[Row] = [
        compare_cells(best, rival, ["ace"], settings)[0] | {"rival": rival.key["strategy"]}
        for rival in rivals
    ]
    return max(
        tests,
        key=lambda test: (
            bool(test.get("doubt")),
            test.get("difference", 0) >= 0,
            test.get("p", 1),
        ),
    )
