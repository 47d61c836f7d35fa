"""Heads and Platt scaling, fitted on seeded subsets of the labels."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import column, resampler_of
from vlmcal.analyses.features import hidden_of
from vlmcal.analyses.settings import (
    Deciding,
)
from vlmcal.analyses.verdicts import summarise
from vlmcal.calibration.head_fitting import fit_head
from vlmcal.calibration.readout import TooFewLabelsError, fit_platt
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.bootstrap import UndefinedError
from vlmcal.stats.decisions import Decisions
from vlmcal.stats.groups import number_groups
from vlmcal.study.decisions import Subsets

ARMS = ("head", "platt")


def draw_subsets(
    pool: pl.DataFrame,
    test: pl.DataFrame,
    subsets: Subsets,
    metrics: dict[str, str],
    settings: Deciding,
) -> Iterator[Row]:
    """A row for each size and draw, with both arms scored on the whole of `test`.

    The rows of one size also carry the test of their mean gain in AUROC.
    """
    seed, group = settings.seed, number_groups(pool["group"])
    hidden, label, logit = hidden_of(pool), column(pool, "label"), column(pool, "logit_yes")
    test_hidden, test_label = hidden_of(test), column(test, "label")
    for size in subsets.sizes:
        header = {"n": test.height, "labels": size}
        if size > pool.height or test.is_empty():
            lack = (
                f"only {pool.height} labelled items to draw from"
                if test.height
                else "no test items"
            )
            yield header | {"note": lack}
            continue
        rows: list[Row] = []
        gains = []
        for draw in range(subsets.draws):
            taken = whole_groups(label, group, size, np.random.default_rng([seed, size, draw]))
            try:
                fit = fit_head(hidden[taken], label[taken], pool["group"][taken].to_list(), seed)
            except TooFewLabelsError as error:
                rows.append({"draw": draw, "note": str(error)})
                continue
            platt = fit_platt(logit[taken], label[taken])
            logits = (fit.head.logit(test_hidden), platt(column(test, "logit_yes")))
            scored: Row = {
                f"{arm}_{key}": Decisions(test_label, values).observed(name)
                for arm, values in zip(ARMS, logits, strict=True)
                for key, name in metrics.items()
            }
            rows.append({"draw": draw} | scored)
            if np.ptp(test_label):
                gains.append([_placements(test_label, values) for values in logits])
        mean_gain = _test_gain(test, np.mean(gains, axis=0), settings) if gains else {}
        yield from (header | mean_gain | row for row in rows)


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


def whole_groups(
    label: Floats, group: Integers, size: int, random: np.random.Generator
) -> Integers:
    """`size` rows, as someone who labels one group after another would get them.

    The groups that are mostly yes, and the rest, each give their share. Only the last group taken
    of each can be cut short.
    """
    mostly_yes = (np.bincount(group, label) >= np.bincount(group) / 2)[group]
    yeses, taken = round(size * mostly_yes.mean()), []
    for side, count in ((mostly_yes, yeses), (~mostly_yes, size - yeses)):
        rows = np.flatnonzero(side)
        _, first, own = np.unique(group[rows], return_index=True, return_inverse=True)
        turn = np.argsort(random.permutation(np.argsort(first)))
        taken.append(rows[np.argsort(turn[own], kind="stable")][:count])
    return np.sort(np.concatenate(taken))


def _placements(label: Floats, logit: Floats) -> Floats:
    """The share of the other label's items that each is ranked rightly against (DeLong, 1988)."""
    shares = np.empty(len(label))
    for value, sign in ((1, 1), (0, -1)):
        own, others = sign * logit[label == value], np.sort(sign * logit[label != value])
        below = sum(np.searchsorted(others, own, side) for side in ("left", "right"))
        shares[label == value] = below / (2 * len(others))
    return shares


def _test_gain(test: pl.DataFrame, placements: Floats, settings: Deciding) -> Row:
    """The mean AUROC of the heads against that of Platt scaling, with all fits held fixed.

    An AUROC is the mean placement of the yeses, and of the noes. Resampling those means gives its
    spread without ranking every draw's scores again in every resample.
    """
    resampler, label = resampler_of(test, settings), column(test, "label")
    head, platt = placements[:, label == 1].mean(axis=1)
    sides = np.array([label, 1 - label])
    counts, gains = (
        np.column_stack([np.bincount(resampler.group, side * values) for side in sides])
        for values in (1, placements[0] - placements[1])
    )

    def gain(weights: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # a resample with one class is drawn again
            return np.asarray((weights @ gains / (weights @ counts)).sum(axis=1) - (head - platt))

    try:
        differences = resampler.draw(gain)
    except UndefinedError as error:
        return {"note": str(error)}
    return summarise(resampler, (head, platt), differences, resampler.support(label))
