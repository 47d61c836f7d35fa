"""How often a model is wrong if it answers only where it is most confident."""

import numpy as np
import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.cells import CELL, NO_CONFIDENCE, Cell, Row, broadest, cells, to_frame
from vlmcal.analyses.curves import accuracy_curve
from vlmcal.analyses.verdicts import LOWER_OR_HIGHER, TEST_NUMBERS, judge_each, summarise
from vlmcal.stats.bootstrap import UndefinedError
from vlmcal.stats.group_tally import GroupTally

ALL_AND_HALF = np.array([1, 0.5])
COVERAGE = np.arange(1, 21) / 20


def compute(scores: pl.DataFrame, settings: Resampling) -> pl.DataFrame:
    """Is the more confident half of a model's answers wrong less often than all of them?

    Each strategy's models are one family.
    """
    rows = [
        cell.header() | {"metric": "error rate"} | _test(cell, settings)
        for cell in broadest(cells(scores))
    ]
    judge_each(rows, "strategy", settings, LOWER_OR_HIGHER)
    return to_frame(rows, [*CELL, "metric", "verdict"], TEST_NUMBERS)


def risk_coverage(scores: pl.DataFrame, settings: Resampling) -> pl.DataFrame:
    """How often is a model wrong if it answers only where it is most confident?"""
    rows = [row for c in broadest(cells(scores)) if c.scored.height for row in _curve(c, settings)]
    return to_frame(rows, CELL, ["coverage", "risk", "risk_low", "risk_high"]).drop("note")


def _test(cell: Cell, settings: Resampling) -> Row:
    if not cell.scored.height:
        return {"note": NO_CONFIDENCE}
    resampler = cell.resampler(settings)
    tally = GroupTally(cell.correct, cell.confidence, resampler.group)
    every, half = tally.risk(resampler.once, ALL_AND_HALF)[0]
    try:
        risks = resampler.draw(lambda weights: tally.risk(weights, ALL_AND_HALF))
    except UndefinedError as error:
        return {"a": half, "b": every, "note": str(error)}
    support = resampler.support(cell.correct)
    differences = risks[:, 1] - risks[:, 0]
    return summarise(resampler, (half, every), differences, support, read_share=cell.read_share)


def _curve(cell: Cell, settings: Resampling) -> list[Row]:
    curve = accuracy_curve(cell.correct, cell.confidence, COVERAGE, cell.resampler(settings))
    return [
        cell.header() | {"coverage": coverage, "risk": value, "risk_low": low, "risk_high": high}
        for coverage, (value, high, low) in zip(COVERAGE, 1 - curve, strict=True)
    ]
