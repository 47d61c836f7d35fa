"""The hallucination scores that HAC is fitted on and applied to, one column each.

The probe is the one score that is itself fitted: a logistic regression from the hidden state to
the answer being wrong. It sees only the rows that HAC is fitted on, and never the group of the row
that it scores. So HAC's own training rows, too, get scores from probes that did not see them.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from vlmcal.analyses.cells import Cell
from vlmcal.analyses.features import hidden_of
from vlmcal.data.folds import assign_folds
from vlmcal.data.questions import QUESTION
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.study.catalogue import PROBE

PROBE_C, PROBE_FOLDS = 0.01, 5
Mask = NDArray[np.bool_]


def signals(
    trained: Cell, seen: Mask, tested: Cell, held_out: Mask, names: list[str], states: Any
) -> tuple[Floats, Floats]:
    """Of the rows `seen` of one cell, and the rows `held_out` of the same or another."""
    columns = [
        _probe(trained, seen, tested, held_out, states)
        if name == PROBE
        else (trained.column(name)[seen], tested.column(name)[held_out])
        for name in names
    ]
    fitting, scoring = (np.column_stack(side) for side in zip(*columns, strict=True))
    return fitting, scoring


def held_out_signal(cell: Cell, fold: Integers, name: str, states: Any) -> Floats:
    """Each row's score as it stands when its fold is held out."""
    values = np.empty(len(fold))
    for test in (fold == k for k in np.unique(fold)):
        values[test] = signals(cell, ~test, cell, test, [name], states)[1][:, 0]
    return values


def _probe(
    trained: Cell, seen: Mask, tested: Cell, held_out: Mask, states: pl.DataFrame
) -> tuple[Floats, Floats]:
    key = (seen.tobytes(), str(tested.key), held_out.tobytes())
    if key not in trained.memo:
        rows = pl.concat([trained.scored.filter(seen), tested.scored.filter(held_out)])
        on = ["model", *QUESTION]
        hidden = hidden_of(rows.select(on).join(states, on=on, how="left", maintain_order="left"))
        fold = assign_folds(rows["group"], PROBE_FOLDS, seed=0)
        wrong, values = 1 - trained.correct[seen], np.zeros(rows.height)
        for number in np.unique(fold):
            fitted = np.flatnonzero(fold[: len(wrong)] != number)
            if len(np.unique(wrong[fitted])) == 2:
                scaler = StandardScaler().fit(hidden[fitted])
                probe = LogisticRegression(C=PROBE_C, max_iter=1000)
                probe.fit(scaler.transform(hidden[fitted]), wrong[fitted])
                # No intercept: it would rank a fold by the labels of the others, against its own.
                values[fold == number] = scaler.transform(hidden[fold == number]) @ probe.coef_[0]
        trained.memo[key] = (values[: len(wrong)], values[len(wrong) :])
    fitting, scoring = trained.memo[key]
    return fitting, scoring
