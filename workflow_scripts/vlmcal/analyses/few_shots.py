"""Heads and Platt scaling, fitted on seeded subsets of the labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import column
from vlmcal.analyses.features import hidden_of
from vlmcal.calibration.head_fitting import fit_head
from vlmcal.calibration.readout import TooFewLabelsError, fit_platt
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.decisions import Decisions

ARMS = ("head", "platt")


def draw_subsets(
    pool: pl.DataFrame,
    test: pl.DataFrame,
    subsets: dict[str, Any],
    metrics: dict[str, str],
    seed: int,
) -> Iterator[Row]:
    """A row for each size and draw, with both arms scored on the whole of `test`."""
    hidden, label, logit = hidden_of(pool), column(pool, "label"), column(pool, "logit_yes")
    test_hidden, test_label = hidden_of(test), column(test, "label")
    for size in subsets["sizes"]:
        header = {"n": test.height, "labels": size}
        if size > pool.height or test.is_empty():
            lack = (
                f"only {pool.height} labelled items to draw from"
                if test.height
                else "no test items"
            )
            yield header | {"note": lack}
            continue
        for draw in range(subsets["draws"]):
            taken = _stratified(label, size, np.random.default_rng([seed, size, draw]))
            try:
                head = fit_head(
                    hidden[taken], label[taken], pool["group"][taken].to_list(), seed
                ).head
            except TooFewLabelsError as error:
                yield header | {"draw": draw, "note": str(error)}
                continue
            platt = fit_platt(logit[taken], label[taken])
            logits = (head.logit(test_hidden), platt(column(test, "logit_yes")))
            yield (
                header
                | {"draw": draw}
                | {
                    f"{arm}_{key}": Decisions(test_label, values).observed(name)
                    for arm, values in zip(ARMS, logits, strict=True)
                    for key, name in metrics.items()
                }
            )


def summarise_draws(draws: pl.DataFrame, keys: list[str], spread: list[str]) -> pl.DataFrame:
    """The mean of every number over the draws. `spread` also get their least and greatest."""
    draws = draws.with_columns(gain=pl.col("head_auroc") - pl.col("platt_auroc"))
    return draws.group_by(*keys, "labels", maintain_order=True).agg(
        pl.col("n").first(),
        pl.col("gain").count().alias("draws"),
        pl.col("^(head|platt)_.*$", "gain").mean(),
        pl.col(spread).min().name.suffix("_low"),
        pl.col(spread).max().name.suffix("_high"),
        (pl.col("gain") > 0).mean().alias("share_positive"),
        pl.col("note").drop_nulls().first(),
    )


def _stratified(label: Floats, size: int, random: np.random.Generator) -> Integers:
    yeses = round(size * label.mean())
    sides = ((np.flatnonzero(label == 1), yeses), (np.flatnonzero(label == 0), size - yeses))
    return np.sort(np.concatenate([random.permutation(side)[:count] for side, count in sides]))
