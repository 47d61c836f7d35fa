"""Seeded splits that can keep groups, such as an image's questions, together."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from vlmcal.digests import digest
from vlmcal.stats.arrays import group_names, same_length

Rows = TypeVar("Rows")


def train_val_test_split(
    dataset: Rows,
    val_fraction: float = 0.3,
    seed: int = 42,
    groups: str | Iterable[Hashable] | None = None,
) -> tuple[Rows, Rows]:
    """Split a Hugging Face Dataset, a polars frame, an array or a list into validation and test.

    `groups` is a column's name, or one value for each row. A group is never split, so the
    validation share is then only as near to `val_fraction` as whole groups allow.
    """
    if not 0 < val_fraction < 1:
        raise ValueError(f"val_fraction must lie strictly between 0 and 1, not {val_fraction}")
    rows: Any = dataset
    if isinstance(rows, dict):
        raise ValueError(f"dataset holds several splits or columns; pass one of {list(rows)}")
    keys = group_names(range(len(rows)) if groups is None else _group_values(rows, groups))
    same_length(dataset=rows, groups=keys)
    sizes = Counter(keys)
    if len(sizes) < 2:
        raise ValueError(f"a split needs at least two rows or groups, and there are {len(sizes)}")

    order = seeded_order(sizes, seed)
    rows_so_far = np.cumsum([sizes[key] for key in order[:-1]])
    chosen = set(order[: 1 + int(np.abs(rows_so_far - val_fraction * len(keys)).argmin())])
    validation = [row for row, key in enumerate(keys) if key in chosen]
    test = [row for row, key in enumerate(keys) if key not in chosen]
    return _take(rows, validation), _take(rows, test)


def seeded_order(keys: Iterable[str], seed: int) -> list[str]:
    """A shuffle in which adding or removing a key leaves the others in their order."""
    return sorted(keys, key=lambda key: digest([int(seed), key]))


def _group_values(rows: Any, groups: str | Iterable[Hashable]) -> Iterable[Hashable]:
    if not isinstance(groups, str):
        return groups
    columns = getattr(rows, "column_names", None) or getattr(rows, "columns", None)
    if columns is not None and groups in columns:
        return list(rows[groups])
    if columns is None and all(isinstance(row, dict) and groups in row for row in rows):
        return [row[groups] for row in rows]
    raise ValueError(f"the data set has no column {groups!r} to group by")


def _take(rows: Any, positions: list[int]) -> Any:
    if hasattr(rows, "column_names"):  # a Hugging Face Dataset
        return rows.select(positions)
    if hasattr(rows, "iloc"):  # a pandas frame, whose brackets select columns
        return rows.iloc[positions]
    if hasattr(rows, "shape"):  # a polars frame or an array
        return rows[positions]
    return [rows[position] for position in positions]
