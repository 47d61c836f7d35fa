"""The hallucination scores that HAC is fitted on and applied to, one column each.

A fitted score has no column. It sees only the rows that HAC is fitted on.
"""

import numpy as np
import polars as pl

from vlmcal import registry
from vlmcal.analyses.cells import Cell
from vlmcal.analyses.features import hidden_of
from vlmcal.data.questions import QUESTION
from vlmcal.scores.score import FittedScore
from vlmcal.stats.arrays import Floats, Integers, Mask


def signals(
    trained: Cell,
    seen: Mask,
    tested: Cell,
    held_out: Mask,
    names: list[str],
    states: pl.DataFrame | None,
) -> tuple[Floats, Floats]:
    """The scores of the rows `seen` of one cell, and the rows `held_out` of the same or another."""
    columns = [
        (trained.column(name)[seen], tested.column(name)[held_out])
        if name in trained.rows.columns
        else _fitted(name, trained, seen, tested, held_out, states)
        for name in names
    ]
    fitting, scoring = (np.column_stack(side) for side in zip(*columns, strict=True))
    return fitting, scoring


def lacking(cell: Cell, names: list[str], states: pl.DataFrame | None) -> str | None:
    """Why these scores cannot be used on a cell, as with imported outputs. None if they can."""
    if not names:
        return "the study has no hallucination score"
    for name in names:
        if name in cell.rows.columns:
            missing = cell.scored[name].null_count()
        else:
            has_states = states is not None and cell.key["model"] in states["model"]
            missing = 0 if has_states else cell.scored.height
        if missing == cell.scored.height > 0:
            return f"these answers have no {name} score"
        if missing:
            return f"{missing} of these {cell.scored.height} answers have no {name} score"
    return None


def held_out_signal(cell: Cell, fold: Integers, name: str, states: pl.DataFrame | None) -> Floats:
    """Each row's score as it stands when its fold is held out."""
    values = np.empty(len(fold))
    for test in (fold == k for k in np.unique(fold)):
        values[test] = signals(cell, ~test, cell, test, [name], states)[1][:, 0]
    return values


def _fitted(
    name: str, trained: Cell, seen: Mask, tested: Cell, held_out: Mask, states: pl.DataFrame | None
) -> tuple[Floats, Floats]:
    key = (name, seen.tobytes(), str(tested.key), held_out.tobytes())
    if key not in trained.memo:
        score = registry.score.make(name)
        assert isinstance(score, FittedScore)
        assert states is not None
        rows = pl.concat([trained.scored.filter(seen), tested.scored.filter(held_out)])
        on = ["model", *QUESTION]
        hidden = hidden_of(
            rows.select(on).join(states, on=on, how="left", maintain_order="left", nulls_equal=True)
        )
        wrong = 1 - trained.correct[seen]
        values = score.fit_and_score(hidden, wrong, rows["group"].to_list())
        trained.memo[key] = (values[: len(wrong)], values[len(wrong) :])
    fitting, scoring = trained.memo[key]
    return fitting, scoring
