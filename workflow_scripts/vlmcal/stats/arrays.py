"""Turn what callers pass into checked arrays."""

from collections.abc import Hashable, Iterable, Sized
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


def numbers(values: ArrayLike, name: str) -> Floats:
    """A flat, non-empty array without missing or infinite values."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a list of numbers: {error}") from None
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat list, not of shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} is empty: there are no rows")
    _refuse(np.isnan(array), array, f"{name} has a missing value (None or NaN)")
    _refuse(np.isinf(array), array, f"{name} must be finite")
    return array


def columns(values: ArrayLike, name: str) -> Floats:
    """A flat list, as one column; or a row of several numbers for each answer."""
    try:
        table = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        return numbers(values, name)[:, None]  # which says what is wrong
    if table.ndim != 2 or not table.size:
        return numbers(table, name)[:, None]
    return np.column_stack([numbers(column, name) for column in table.T])


def probabilities(values: ArrayLike, name: str) -> Floats:
    array = numbers(values, name)
    rule = f"{name} must lie between 0 and 1 (divide percentages by 100)"
    _refuse((array < 0) | (array > 1), array, rule)
    return array


def labels(values: ArrayLike, name: str) -> Floats:
    array = numbers(values, name)
    _refuse((array != 0) & (array != 1), array, f"{name} must hold labels: 0, 1, False or True")
    return array


def outcomes(correct: ArrayLike, confidence: ArrayLike) -> tuple[Floats, Floats]:
    hits, scores = labels(correct, "correct"), probabilities(confidence, "confidence")
    same_length(correct=hits, confidence=scores)
    return hits, scores


def group_names(groups: Iterable[Hashable]) -> list[str]:
    names = []
    for position, group in enumerate(groups):
        if group is None or group != group:
            raise ValueError(f"groups has a missing value at position {position}")
        names.append(str(group))
    return names


def same_length(**arrays: Sized) -> None:
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise ValueError(f"the lengths differ: {lengths}")


def positive_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def shares(**values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, Real) and 0 < value < 1):
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")


def _refuse(bad: Mask, array: Floats, rule: str) -> None:
    if bad.any():
        position = int(bad.argmax())
        raise ValueError(f"{rule}: position {position} holds {array[position]:g}")
