"""What does each hallucination score add to AUROC, and at what price?

The gain is that of `hac_test`. The price is the model time that the score's requests were
charged when they ran. Holm's correction covers all rows.
"""

from contextlib import suppress

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, Cell, Row, cells, to_frame, widest_by_kind
from vlmcal.analyses.hac.gain import hac_gain
from vlmcal.analyses.scope import main_strategies
from vlmcal.analyses.signal_cost import CostSettings
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family
from vlmcal.data.questions import ASKED
from vlmcal.stats.bootstrap import Resampler, UndefinedError, interval

UNSAMPLED = "all without sampling"
COSTS = ["seconds", "seconds_low", "seconds_high"]


def compute(
    scores: pl.DataFrame, answers: pl.LazyFrame, states: pl.DataFrame | None, settings: CostSettings
) -> pl.DataFrame:
    sets = {name: [name] for name in settings.hallucination}
    if len(settings.unsampled) > 1:
        sets[UNSAMPLED] = settings.unsampled
    charged = answers.filter(pl.col("role").is_in(_roles(settings.hallucination, settings)))
    charged = charged.select(*ASKED, "role", "seconds")
    spent = charged.collect().group_by(*ASKED, "role").agg(pl.col("seconds").sum())
    family = [
        cell.header()
        | {"metric": "auroc", "score": label}
        | hac_gain(cell, names, states, settings)
        | _cost(cell, names, spent, settings)
        for cell in widest_by_kind(cells(main_strategies(scores, settings)))
        for label, names in sets.items()
    ]
    judge_family(family, settings, ("HAC better", "HAC worse"))
    return to_frame(family, [*CELL, "score", "metric", "verdict"], [*TEST_NUMBERS, *COSTS])


def _roles(names: list[str], settings: CostSettings) -> set[str]:
    """The roles of the requests that these scores need."""
    return {role for name in names for role in settings.roles.get(name, ())}


def _cost(cell: Cell, names: list[str], spent: pl.DataFrame, settings: CostSettings) -> Row:
    """Seconds for one question."""
    questions = cell.rows.select(*ASKED, "group").unique()
    asked = spent.filter(pl.col("role").is_in(_roles(names, settings)))
    asked = asked.join(questions, on=ASKED, nulls_equal=True)
    asked = asked.group_by(*ASKED, "group").agg(pl.col("seconds").sum()).sort(ASKED)
    if asked.is_empty():  # the score was imported, so its cost is not known
        return {}
    resampler = Resampler(asked["group"], settings.resamples, settings.seed)
    seconds, counts = np.bincount(resampler.group, asked["seconds"]), np.bincount(resampler.group)
    row = {"seconds": seconds.sum() / counts.sum()}
    with suppress(UndefinedError):
        means = resampler.draw(lambda weights: weights @ seconds / (weights @ counts))
        ends = interval(resampler.widened(means, resampler.support()))
        row["seconds_low"], row["seconds_high"] = ends.clip(0)
    return row
