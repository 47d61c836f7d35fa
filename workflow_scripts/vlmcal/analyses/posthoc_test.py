"""Does the headline calibrator lower the ECE of held-out answers?

Each strategy's models are one family. The fits stay fixed while groups are resampled.
"""

from typing import Any

import polars as pl

from vlmcal.analyses.cells import CELL, Cell, Row, broadest, saved_cells, to_frame
from vlmcal.analyses.pairing import FLOORS, compare_cells
from vlmcal.analyses.verdicts import LOWER_OR_HIGHER, TEST_NUMBERS, judge_each


def compute(calibrated: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = [_test(cell, settings) for cell in broadest(saved_cells(calibrated))]
    judge_each(rows, "strategy", settings, LOWER_OR_HIGHER)
    return to_frame(rows, [*CELL, "method", "metric", "verdict"], [*TEST_NUMBERS, *FLOORS])


def _test(cell: Cell, settings: dict[str, Any]) -> Row:
    method = settings["headline"]
    if not cell.rows[method].count():
        return cell.header() | {"method": method, "note": cell.rows[f"{method}_note"][0]}
    after = Cell(cell.key, cell.rows.with_columns(confidence=method))
    return compare_cells(after, cell, ["ece"], settings)[0] | {"method": method}
