"""The one fold assigner, which every cross-validation uses."""

from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from vlmcal.data.splits import seeded_order
from vlmcal.stats.arrays import Floats, Integers, group_names


def assign_folds(
    groups: Iterable[Hashable] | None, folds: int, seed: int, labels: Floats | None = None
) -> Integers:
    """Each row's fold. No group is ever divided, and None makes each row a group of its own.

    With `labels`, every fold gets about the same share of each. Without them the folds depend on
    the groups alone, so that models whose outcomes differ can share them.
    """
    if groups is None:
        if labels is None:
            raise ValueError("folds need groups or labels")
        order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
        return np.argsort(order).astype(np.int64) % folds
    names = group_names(groups)
    if labels is None:
        return _smallest_first(names, folds, seed)

    from sklearn.model_selection import StratifiedGroupKFold  # which takes a second to import

    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed % 2**32)
    fold = np.empty(len(names), dtype=np.int64)
    for number, (_, held_out) in enumerate(splitter.split(labels, labels, names)):
        fold[held_out] = number
    return fold


def _smallest_first(names: list[str], folds: int, seed: int) -> Integers:
    """Groups go, in seeded order, to the fold that is smallest so far."""
    sizes, filled, fold_of = Counter(names), [0] * folds, {}
    for name in seeded_order(sizes, seed):
        fold_of[name] = filled.index(min(filled))
        filled[fold_of[name]] += sizes[name]
    return np.array([fold_of[name] for name in names], dtype=np.int64)
