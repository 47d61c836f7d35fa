"""What rotating the options does to a model's answers.

Over an item's n rotations each option stands once in each position. So a model that is blind to
order picks each position once, whatever it knows, and a position's unbiased share is the mean of
1 / n over the items, counting 0 for those that are too short to have it.
"""

from string import ascii_uppercase

import numpy as np
import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.cells import CELL, Cell, Row, cells, to_frame
from vlmcal.analyses.means import NO_INTERVAL, draw_means, estimates
from vlmcal.analyses.verdicts import COLLAPSED, TEST_NUMBERS, judge_each, summarise
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import Resampler
from vlmcal.stats.groups import effective_groups
from vlmcal.stats.significance import binomial_p_value, jeffreys_interval

SHARES = ["changed", "accuracy_first", "accuracy_mean", "accuracy_every", "accuracy"]
NUMBERS = [*(name + end for name in SHARES for end in ("", "_low", "_high")), *TEST_NUMBERS]


def compute(scores: pl.DataFrame, settings: Resampling) -> pl.DataFrame:
    """A row for each cell and position. Holm's correction covers those of one data set."""
    has_rotations = pl.col("rotation_answers").is_not_null().any()
    rotated = scores.filter(kind="choice").filter(
        has_rotations.over("model", "dataset", "strategy")
    )
    rows = [row for cell in cells(rotated) for row in _rows(cell, settings)]
    judge_each(rows, "dataset", settings, ("avoided", "favoured"))
    frame = to_frame(rows, [*CELL, "position", "verdict"], NUMBERS)
    return frame.rename({"a": "picked", "b": "unbiased"})


def _rows(cell: Cell, settings: Resampling) -> list[Row]:
    rows = cell.rows.drop_nulls("rotation_answers")
    if rows.is_empty():
        return []
    counts = rows["rotation_answers"].list.len().to_numpy().astype(np.int64)[:, None]
    turns = np.arange(counts.max())
    answers = np.column_stack(
        [_indices(rows["rotation_answers"].list.get(int(r), null_on_oob=True)) for r in turns]
    )
    is_right = answers == _indices(rows["reference"])[:, None]
    shares = {
        "changed": np.nanmin(answers, axis=1) != np.nanmax(answers, axis=1),
        "accuracy_first": is_right[:, 0],
        "accuracy_mean": is_right.sum(axis=1) / counts[:, 0],
        "accuracy_every": is_right.sum(axis=1) == counts[:, 0],
        "accuracy": rows["correct"].to_numpy().astype(bool),
    }
    positions = (answers - turns) % counts  # rotation r shows option (i + r) mod n in position i
    picked = np.column_stack([(positions == place).sum(axis=1) for place in turns]) / counts
    unbiased = (turns < counts) / counts
    excess = dict(zip(ascii_uppercase, (picked - unbiased).T, strict=False))

    resampler = Resampler(rows["group"], settings.resamples, settings.seed)
    draws = draw_means(shares | excess, resampler)
    header = cell.header() | estimates(shares, draws, resampler) | {"metric": "picks"}
    found = []
    for place, (position, values) in enumerate(excess.items()):
        seen = float(picked[:, place].mean()), float(unbiased[:, place].mean())
        test = (
            _test(resampler, seen, draws[position], values, cell.read_share)
            if draws
            else {"a": seen[0], "b": seen[1], "difference": seen[0] - seen[1], "note": NO_INTERVAL}
        )
        found.append(header | {"position": position} | test)
    return found


def _indices(letters: pl.Series) -> Floats:
    """Letters as numbers from 0, and NaN where there is none."""
    return letters.cast(pl.Enum(list(ascii_uppercase))).to_physical().cast(pl.Float64).to_numpy()


def _test(
    resampler: Resampler, seen: tuple[float, float], draws: Floats, excess: Floats, read: float
) -> Row:
    """A position's share against its unbiased one. Only items whose answer moved are evidence."""
    groups = resampler.support()
    support = effective_groups(resampler.group[excess != 0]) or groups
    test = summarise(resampler, seen, draws, support, read_share=read)
    if excess.any() and np.ptp(draws) < 1e-9:
        # Every item shows the same bias, so resamples cannot vary. No share varies more than one
        # of whole groups that fall all one way, which makes the binomial test a cautious one.
        (share, unbiased), p = seen, binomial_p_value(seen[0], groups, seen[1])
        low, high = (end - unbiased for end in jeffreys_interval(share, groups))
        test |= {"difference_low": low, "difference_high": high, "p": p, "p_tail": p}
        test["doubt"] = None if test["doubt"] == COLLAPSED else test["doubt"]
    for end in test.keys() & {"difference_low", "difference_high"}:  # a share lies from 0 to 1
        test[end] = float(np.clip(test[end], -seen[1], 1 - seen[1]))
    return test
