"""Has the next larger model of a lineage a lower ACE? Each strategy's steps are one family."""

from typing import Any

import polars as pl

from vlmcal.analyses.cells import broadest, cells, to_frame
from vlmcal.analyses.pairing import FLOORS, compare_cells
from vlmcal.analyses.scaling import steps_up
from vlmcal.analyses.verdicts import LOWER_OR_HIGHER, TEST_NUMBERS, judge_each

LABELS = ["dataset", "strategy", "kind", "smaller", "larger", "metric", "verdict"]


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    found = {(cell.key["model"], cell.key["strategy"]): cell for cell in broadest(cells(scores))}
    rows = [
        compare_cells(found[larger, strategy], found[smaller, strategy], ["ace"], settings)[0]
        | {"smaller": smaller, "larger": larger}
        for strategy in dict.fromkeys(strategy for _, strategy in found)
        for _, smaller, larger in steps_up(settings)
        if {(smaller, strategy), (larger, strategy)} <= found.keys()
    ]
    judge_each(rows, "strategy", settings, LOWER_OR_HIGHER)
    return to_frame(rows, LABELS, [*TEST_NUMBERS, *FLOORS])
