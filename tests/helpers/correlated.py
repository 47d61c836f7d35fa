"""Seeded studies whose answers are correlated within groups of unequal size.

Each answer is right with exactly its stated chance, so every true value is known.
"""

import numpy as np
import polars as pl
from scipy.special import logit, ndtr

SETTINGS = {
    "seed": 0,
    "resamples": 499,
    "bins": 15,
    "decision_bins": 10,
    "floor_simulations": 2,
    "ace_ties": "share",
    "unit": "image",
    "evaluated": "test",
    "methods": {"platt": {}},
    "headline": "platt",
    "hac_scores": ["vase"],
}


def draw_groups(random, count):
    return np.repeat(np.arange(count), random.integers(2, 9, count))


def uniforms(random, group, correlation=0.7):
    shared, own = random.normal(size=group.max() + 1)[group], random.normal(size=len(group))
    return ndtr(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own)


def answers(random, group, *, spread=0.6, mean=0.55, **labels):
    """A perfectly calibrated model, whose chances of being right span `spread`."""
    chance = (mean + spread * (uniforms(random, group) - 0.5)).round(2)
    names = [f"{number:06d}" for number in range(len(group))]
    columns = {
        "item_id": names,
        "image_id": names,
        "group": group.astype(str),
        "confidence": chance,
        "correct": uniforms(random, group) < chance,
        "vase": uniforms(random, group),
    }
    labels = {"model": "m", "dataset": "d", "strategy": "sampling", "kind": "open"} | labels
    return pl.DataFrame(columns).with_columns(
        read_share=1.0, **{name: pl.lit(value) for name, value in labels.items()}
    )


def decisions(random, group, spread=0.9):
    """Perfectly calibrated yes/no decisions."""
    rows = answers(random, group, spread=spread, mean=0.5)
    return rows.select(
        "model",
        "dataset",
        "item_id",
        "group",
        family=pl.lit("f"),
        split=pl.lit("test"),
        label="correct",
        logit=logit(rows["confidence"].to_numpy()),
    )


def copied(rows, times):
    """Each row's photo saved again, under new names but in its group."""
    return pl.concat(
        rows.with_columns(pl.col("^(item_id|image_id)$") + f"-{copy}") for copy in range(times)
    )
