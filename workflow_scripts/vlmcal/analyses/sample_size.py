"""How many draws are enough? Appendix D of the medical paper.

With fewer draws, a question's confidence is simulated as Binomial(draws, p) / draws, where p is
its confidence over all the draws made. Its answer, and so its correctness, stays as it was.
"""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, NO_CONFIDENCE, Cell, Row, cells, to_frame
from vlmcal.analyses.tiers import with_tier
from vlmcal.stats.calibration_error import ERRORS
from vlmcal.stats.tally import Tally

DRAWS = [1, 3, 5, 10, 15, 20, 50, 100]
NUMBERS = ["draws", *ERRORS, "auroc", "ece_sd", "ace_sd", "auroc_sd"]


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    sampled = scores.filter(strategy="sampling").with_columns(
        confidence="all_draws_confidence", correct="all_draws_correct"
    )
    rows = []
    for cell in cells(sampled):
        made = cell.rows["all_draws"][0]
        for draws in sorted({made, *(count for count in DRAWS if count < made)}):
            rows.append(cell.header() | {"draws": draws} | _simulate(cell, draws, settings))
    return with_tier(to_frame(rows, CELL, NUMBERS), settings["sizes"])


def _simulate(cell: Cell, draws: int, settings: dict[str, Any]) -> Row:
    if not cell.scored.height:
        return {"note": NO_CONFIDENCE}
    random = np.random.default_rng([settings["seed"], draws])
    simulations, levels = settings["ablation_simulations"], draws + 1
    offset = levels * np.arange(simulations)[:, None]
    counts = np.zeros((2, simulations * levels))
    # Questions of equal confidence and correctness are drawn together, which is far faster.
    for (chance, correct), group in cell.scored.group_by(
        "confidence", "correct", maintain_order=True
    ):
        agreeing = random.binomial(draws, chance, size=(simulations, group.height))
        counts[int(correct)] += np.bincount((agreeing + offset).ravel(), minlength=counts.shape[1])
    misses, hits = counts.reshape(2, simulations, levels)
    tally = Tally(np.arange(levels) / draws, misses + hits, hits)
    perfect = tally.if_calibrated(random)

    row: Row = {"note": None if np.ptp(cell.correct) else "no AUROC: all correct or all wrong"}
    for name in ("ece", "ace", "auroc"):
        values = tally.metric(name, settings["bins"])
        row |= {name: values.mean(), f"{name}_sd": values.std(ddof=1)}
    return row | {f"{n}_floor": perfect.metric(n, settings["bins"]).mean() for n in ("ece", "ace")}
