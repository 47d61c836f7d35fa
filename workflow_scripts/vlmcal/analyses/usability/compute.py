"""Does an arm answer often enough, and well enough, in each family? Table 3 of the yes/no paper."""

import math

import polars as pl

from vlmcal.analyses.deciding import SELECTIVE, describe_at, frame_of, parts, with_intervals
from vlmcal.analyses.readouts import ARMS
from vlmcal.analyses.usability import UsabilitySettings


def compute(arms: pl.DataFrame, settings: UsabilitySettings) -> pl.DataFrame:
    bar = settings.usability
    arms = arms.filter(pl.col("arm").is_in(ARMS), split=settings.evaluated)
    rows = []
    for model, own in parts(arms, "model"):
        for key, whole in parts(own, "split", "arm"):
            cells = []
            for family, part in parts(whole, "family"):
                cell = describe_at(part, bar.threshold, settings)
                meets = all(
                    cell.get(name, 0) >= least - 1e-12
                    for name, least in zip(SELECTIVE, (bar.coverage, bar.accuracy), strict=True)
                )
                cells.append(family | cell | {"meets_bar": meets})
            met = sum(cell["meets_bar"] for cell in cells)
            needed = math.ceil(bar.families * len(cells) - 1e-9)
            verdict = {"families_met": met, "families_needed": needed, "arm_passes": met >= needed}
            rows += [model | key | cell | verdict for cell in cells]
    numbers = [*with_intervals(SELECTIVE), "families_met", "families_needed"]
    return frame_of(rows, ["split", "model", "arm", "family"], numbers, ["meets_bar", "arm_passes"])
