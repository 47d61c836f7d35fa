"""Is a model's accuracy on choices above that of a guess, which is right once in n options?

Each strategy's models and data sets are one family.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.cells import CELL, Cell, Row, cells, count_options, to_frame
from vlmcal.analyses.verdicts import TEST_NUMBERS, doubt_of, judge_each, shortfall
from vlmcal.stats.bootstrap import Resampler, UndefinedError, share_ends
from vlmcal.stats.groups import effective_rows

VERDICTS = ("above chance", "below chance")
NUMBERS = [*TEST_NUMBERS, "a_low", "a_high", "commonest"]


def compute(scores: pl.DataFrame, settings: Resampling) -> pl.DataFrame:
    """`a` is the accuracy of all answers, and `b` is chance.

    `commonest` is the share of the items whose right letter is the commonest one.
    """
    choices = scores.with_columns(chance=1 / count_options(scores)).drop_nulls("chance")
    rows = [
        cell.header() | {"metric": "accuracy"} | _test(cell, settings) for cell in cells(choices)
    ]
    judge_each(rows, "strategy", settings, VERDICTS)
    return to_frame(rows, [*CELL, "metric", "verdict"], NUMBERS)


def _test(cell: Cell, settings: Resampling) -> Row:
    correct, chance = cell.rows.select("correct", "chance").cast(pl.Float64).to_numpy().T
    accuracy, expected = float(correct.mean()), float(chance.mean())
    letters = cell.rows["reference"].drop_nulls().unique_counts().to_list()
    row: Row = {"a": accuracy, "b": expected, "difference": accuracy - expected}
    row |= {"read_share": cell.answered_share}
    row |= {"commonest": max(letters) / sum(letters) if letters else None}
    resampler = Resampler(cell.rows["group"], settings.resamples, settings.seed)
    sums = np.column_stack([np.bincount(resampler.group, own) for own in (None, correct, chance)])
    try:
        totals = resampler.draw(lambda weights: weights @ sums)
    except UndefinedError as error:
        return row | {"note": str(error)}
    groups, rows = resampler.support(), effective_rows(correct, resampler.group)
    accuracies, chances = resampler.widened(totals[:, 1:] / totals[:, :1], groups).T
    low, high, tests = shortfall(chances - accuracies, accuracy, expected, rows, groups)
    row["a_low"], row["a_high"] = share_ends(accuracies, accuracy, rows)
    row |= {"difference_low": -high, "difference_high": -low, "groups": groups}
    return row | tests | {"doubt": doubt_of(None, groups, groups, cell.answered_share)}
