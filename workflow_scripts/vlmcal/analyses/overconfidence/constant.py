"""Is a model right more often than one that always gives the commonest right answer?

Each strategy's models, data sets and kinds of question are one family.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.cells import ALL, CELL, Cell, Row, cells, to_frame
from vlmcal.analyses.overconfidence import MODEL_VERDICTS
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_each, summarise
from vlmcal.stats.bootstrap import Resampler, UndefinedError
from vlmcal.stats.significance import mcnemar, share_interval


def compute(scores: pl.DataFrame, settings: Resampling) -> pl.DataFrame:
    """`a` is the accuracy of all answers, and `b` that of always giving the answer `always`."""
    yes_or_no = pl.col("label").replace_strict({True: "yes", False: "no"}, return_dtype=pl.String)
    right = pl.when(kind="closed").then(yes_or_no).when(kind="choice").then("reference")
    known = scores.with_columns(right=right).drop_nulls("right")
    rows = [
        cell.header() | {"metric": "accuracy"} | _test(cell, settings)
        for cell in cells(known)
        if cell.key["kind"] != ALL
    ]
    judge_each(rows, "strategy", settings, MODEL_VERDICTS)
    numbers = [*TEST_NUMBERS, "a_low", "a_high"]
    return to_frame(rows, [*CELL, "always", "metric", "verdict"], numbers)


def _test(cell: Cell, settings: Resampling) -> Row:
    counts = cell.rows["right"].value_counts().sort("count", "right", descending=[True, False])
    correct = cell.rows["correct"].to_numpy().astype(float)
    constants = [(cell.rows["right"] == own).to_numpy().astype(float) for own in counts["right"]]
    seen = float(correct.mean()), float(constants[0].mean())
    row: Row = {"always": counts["right"][0], "a": seen[0], "b": seen[1]}
    row |= {"difference": seen[0] - seen[1], "read_share": cell.answered_share}
    resampler = Resampler(cell.rows["group"], settings.resamples, settings.seed)
    leads = [None, *(correct - constant for constant in constants)]
    sums = np.column_stack([np.bincount(resampler.group, own) for own in leads])
    try:
        totals = resampler.draw(lambda weights: weights @ sums)
    except UndefinedError as error:
        return row | {"note": str(error)}
    row["a_low"], row["a_high"] = share_interval(correct, resampler.group)
    tests, support = [], resampler.support()
    for constant, draws in zip(constants, (totals[:, 1:] / totals[:, :1]).T, strict=True):
        both = seen[0], float(constant.mean())
        test = summarise(resampler, both, draws, support, read_share=cell.answered_share)
        exact = mcnemar(correct, constant, resampler.group.tolist())
        tests.append(test | {p: max(test[p], exact) for p in ("p", "p_tail")})
    # The commonest answer was picked on these items. So a model is better only if it beats every
    # constant answer, and the p of one that is worse pays for each answer that could be picked.
    for p in ("p", "p_tail"):
        is_ahead = row["difference"] > 0
        row[p] = max(own[p] for own in tests) if is_ahead else min(1, len(tests) * tests[0][p])
    return tests[0] | row
