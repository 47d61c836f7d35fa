"""How often is a model wrong if it answers only where it is most confident?"""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, Cell, Row, broadest, cells, to_frame
from vlmcal.analyses.curves import accuracy_curve

COVERAGE = np.arange(1, 21) / 20


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = [row for c in broadest(cells(scores)) if c.scored.height for row in _curve(c, settings)]
    return to_frame(rows, CELL, ["coverage", "risk", "risk_low", "risk_high"]).drop("note")


def _curve(cell: Cell, settings: dict[str, Any]) -> list[Row]:
    curve = accuracy_curve(cell.correct, cell.confidence, COVERAGE, cell.resampler(settings))
    return [
        cell.header() | {"coverage": coverage, "risk": value, "risk_low": low, "risk_high": high}
        for coverage, (value, high, low) in zip(COVERAGE, 1 - curve, strict=True)
    ]
