"""Keep the incumbent, unless a small enough challenger has a significantly lower AURC.

AURC is pooled and after shared calibration. Holm's correction covers the challengers.
"""

import polars as pl

from vlmcal.analyses.deciding import compare, frame_of, pair
from vlmcal.analyses.incumbent import IncumbentSettings
from vlmcal.analyses.readouts import SHARED
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family

WINS = "challenger better"


def compute(arms: pl.DataFrame, gates: pl.DataFrame, settings: IncumbentSettings) -> pl.DataFrame:
    arms = arms.filter(split=settings.evaluated, arm=SHARED)
    incumbent, limit = settings.incumbent.model, settings.incumbent.max_size
    passed = set(gates.filter("passed")["model"])
    rows, family = [], []
    for model, size in settings.sizes.items():
        if model == incumbent:
            continue
        rows.append(row := {"incumbent": incumbent, "challenger": model, "metric": "aurc"})
        if limit is not None and (size is None or size > limit):
            row["note"] = f"larger than {limit:g}B" if size else "its 'size' is not given"
        elif model not in passed:
            row["note"] = "it failed a gate"
        else:
            paired = pair(arms.filter(model=model), arms.filter(model=incumbent))
            row |= compare(paired, ["aurc"], settings)["aurc"]
            family.append(row)
    judge_family(family, settings, (WINS, "incumbent better"))
    winners = [row for row in family if row.get("verdict") == WINS]
    chosen = min(winners, key=lambda row: row["a"])["challenger"] if winners else incumbent
    labels = ["incumbent", "challenger", "verdict", "chosen"]
    return frame_of([row | {"chosen": chosen} for row in rows], labels, TEST_NUMBERS)
