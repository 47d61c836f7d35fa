"""How many draws are enough? Appendix D of the medical paper.

With fewer draws, a question's confidence is simulated as Binomial(draws, p) / draws, where p is
its confidence over all the draws made. Its answer, and so its correctness, stays as it was.
"""

import numpy as np
import polars as pl
from scipy.special import bdtr

from vlmcal.analyses.cells import CELL, NO_CONFIDENCE, Cell, Row, cells, to_frame
from vlmcal.analyses.sample_size import SimulationSettings
from vlmcal.analyses.scope import with_tier
from vlmcal.stats.arrays import Integers
from vlmcal.stats.calibration_error import ERRORS
from vlmcal.stats.tally import Tally

DRAWS = [1, 3, 5, 10, 15, 20, 50, 100]
NUMBERS = ["draws", *ERRORS, "auroc", "ece_sd", "ace_sd", "auroc_sd"]


def compute(scores: pl.DataFrame, settings: SimulationSettings) -> pl.DataFrame:
    sampled = scores.drop_nulls("all_draws").with_columns(
        confidence="all_draws_confidence", correct="all_draws_correct"
    )
    rows = []
    for cell in cells(sampled):
        made = int(cell.rows["all_draws"].to_numpy().min())  # imported items may differ in it
        for draws in sorted({made, *(count for count in DRAWS if count < made)}):
            rows.append(cell.header() | {"draws": draws} | _simulate(cell, draws, settings))
    return with_tier(to_frame(rows, CELL, NUMBERS), settings.sizes)


def _simulate(cell: Cell, draws: int, settings: SimulationSettings) -> Row:
    if not cell.scored.height:
        return {"note": NO_CONFIDENCE}
    random = np.random.default_rng([settings.seed, draws])
    simulations = settings.ablation_simulations
    misses, hits = np.zeros((2, simulations, draws + 1))
    alike = cell.scored.group_by("confidence", "correct", maintain_order=True).len()
    for chance, correct, questions in alike.iter_rows():
        counts = hits if correct else misses
        counts += _agreement_counts(random, draws, chance, questions, simulations)
    tally = Tally(np.arange(draws + 1) / draws, misses + hits, hits)
    perfect = tally.if_calibrated(random)

    row: Row = {"note": None if np.ptp(cell.correct) else "no AUROC: all correct or all wrong"}
    for name in ("ece", "ace", "auroc"):
        values = tally.metric(name, settings.bins)
        row |= {name: values.mean(), f"{name}_sd": values.std(ddof=1)}
    return row | {f"{n}_floor": perfect.metric(n, settings.bins).mean() for n in ("ece", "ace")}


def _agreement_counts(
    random: np.random.Generator, draws: int, chance: float, questions: int, simulations: int
) -> Integers:
    """In each simulation, how many of the questions have 0, 1, ... `draws` agreeing draws."""
    levels = draws + 1
    if questions > levels:  # the same distribution, at a cost that does not grow with the questions
        chances = np.diff(bdtr(np.arange(levels), draws, chance), prepend=0).clip(0, 1)
        return random.multinomial(questions, chances, size=simulations)
    agreeing = random.binomial(draws, chance, size=(simulations, questions))
    agreeing += levels * np.arange(simulations)[:, None]
    return np.bincount(agreeing.ravel(), minlength=simulations * levels).reshape(-1, levels)
