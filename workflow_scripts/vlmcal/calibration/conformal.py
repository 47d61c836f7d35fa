"""Split conformal prediction: sets of options that hold the right one with a chosen chance."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vlmcal.stats.arrays import Floats, Integers, numbers, same_length

Sets = NDArray[np.bool_]
SUM_TOLERANCE = 0.02  # room for probabilities that were rounded, or held in 16 bits
ROUNDING = 1e-14  # so that 0.7 + 0.2 ties with 0.5 + 0.4


def lac_scores(table: Floats) -> Floats:
    """One minus each option's probability."""
    return 1 - table


def aps_scores(table: Floats) -> Floats:
    """The mass of the options that are at least as likely, so tied options share a score."""
    mass = np.column_stack([np.nansum(table * (table >= own[:, None]), axis=1) for own in table.T])
    # The least likely option scores exactly 1, whatever rounding left of the row's sum.
    return np.where(np.isnan(table), np.nan, mass / mass.max(axis=1, keepdims=True))


METHODS: dict[str, Callable[[Floats], Floats]] = {"lac": lac_scores, "aps": aps_scores}


def conformal_sets(
    fit_probabilities: ArrayLike,
    fit_labels: ArrayLike,
    probabilities: ArrayLike,
    alpha: float,
    method: str = "lac",
) -> Sets:
    """A row for each item of `probabilities`, which is True at the options in its set.

    A set holds the right option with a chance of at least 1 - alpha, if the item and the fitting
    items are exchangeable. Labels are indices from 0. Rows may differ in length, and the result is
    then False beyond an item's last option.
    """
    if not isinstance(method, str) or method.lower() not in METHODS:
        raise ValueError(f"method must be 'lac' or 'aps', not {method!r}")
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise ValueError(
            f"alpha must lie strictly between 0 and 1, as 0.1 does for 90% coverage, not {alpha!r}"
        )
    fitting = option_table(fit_probabilities, "fit_probabilities")
    table = option_table(probabilities, "probabilities")
    if fitting.shape[1] != table.shape[1] and not np.isnan(fitting).any():
        raise ValueError(
            f"the items are not alike: each row of fit_probabilities has {fitting.shape[1]} "
            f"options, but a row of probabilities has {table.shape[1]}"
        )
    labels, score = _indices(fit_labels, fitting), METHODS[method.lower()]
    cut = cut_of(at_labels(score(fitting), labels), float(alpha))
    return sets_within(table, score(table), cut)


def rank_of_cut(items: int, alpha: float) -> int:
    """The rank ceil((n + 1)(1 - alpha)). Unrounded, 10 * (1 - 0.7) would come to 4."""
    return max(1, math.ceil(round((items + 1) * (1 - alpha), 9)))


def cut_of(true_scores: Floats, alpha: float) -> float:
    """The highest score in a set. With too few items it is infinite, and admits every option."""
    rank = rank_of_cut(len(true_scores), alpha)
    return float(np.sort(true_scores)[rank - 1]) if rank <= len(true_scores) else math.inf


def sets_within(table: Floats, scores: Floats, cut: float) -> Sets:
    """The options up to the cut, and always the likeliest with any that tie with it."""
    is_likeliest = table == np.nanmax(table, axis=1, keepdims=True)
    return np.asarray((scores <= cut + ROUNDING) | is_likeliest)


def at_labels(table: NDArray[Any], labels: Integers) -> NDArray[Any]:
    """Each row's value at its right option."""
    return table[np.arange(len(labels)), labels]


def option_table(rows: Any, name: str) -> Floats:
    """Checked probabilities with a row for each item, and NaN beyond an item's last option."""
    form = f"{name} must have a row of numbers for each item, one number for each option"
    try:
        rows = np.asarray(rows) if hasattr(rows, "__array__") else rows  # a frame gives its rows
        counts = np.array([len(row) for row in rows], dtype=np.int64)
        values = np.concatenate([np.empty(0), *rows], dtype=np.float64, casting="unsafe")
    except (TypeError, ValueError):
        raise ValueError(form) from None
    if not len(counts):
        raise ValueError(f"{name} is empty: there are no rows")
    _refuse(counts < 2, counts, f"{name} needs two options or more in each row", "has")
    exists = np.arange(counts.max()) < counts[:, None]
    table = np.full(exists.shape, np.nan)
    table[exists] = values
    missing = (np.isnan(table) & exists).sum(axis=1)
    rule = f"{name} has missing values (None or NaN; give an item of fewer options a shorter row)"
    _refuse(missing > 0, missing, rule, "has")
    low, high = np.nanmin(table, axis=1), np.nanmax(table, axis=1)
    rule = f"{name} must lie between 0 and 1 (take the softmax of logits; divide percent by 100)"
    _refuse((low < 0) | (high > 1), np.where(low < 0, low, high), rule, "holds")
    sums = np.nansum(table, axis=1)
    rule = f"each row of {name} must sum to 1 (divide it by its sum)"
    _refuse(np.abs(sums - 1) > SUM_TOLERANCE, sums, rule, "sums to")
    return table


def _indices(fit_labels: ArrayLike, fitting: Floats) -> Integers:
    labels = numbers(fit_labels, "fit_labels (indices from 0, not letters)")
    same_length(fit_probabilities=fitting, fit_labels=labels)
    is_outside = (labels < 0) | (labels >= (~np.isnan(fitting)).sum(axis=1)) | (labels % 1 != 0)
    rule = "fit_labels must be the index of one of the item's options, counted from 0"
    _refuse(is_outside, labels, rule, "has")
    return labels.astype(np.int64)


def _refuse(bad: Sets, values: NDArray[Any], rule: str, verb: str) -> None:
    if bad.any():
        raise ValueError(f"{rule}: row {bad.argmax()} {verb} {values[bad.argmax()]:g}")
