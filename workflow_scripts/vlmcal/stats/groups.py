"""Groups are the unit of inference: the rows of one group are not independent evidence."""

from typing import Any

import numpy as np
import scipy

from vlmcal.stats.arrays import Floats, Integers


def number_groups(names: Any) -> Integers:
    """A number for each row, from 0, which the rows of one name share."""
    return np.unique(np.asarray(names), return_inverse=True)[1].astype(np.int64)


def join_groups(groups: list[str], images: list[str]) -> list[str]:
    """Each row's group, after groups that share an image have become one under the first name."""
    if not groups:
        return []
    names, group = np.unique(groups, return_inverse=True)
    holds = scipy.sparse.csr_array((np.ones(len(group)), (group, number_groups(images))))
    joined = scipy.sparse.csgraph.connected_components(holds @ holds.T, directed=False)[1]
    first = np.unique(joined, return_index=True)[1]
    return [str(name) for name in names[first][joined][group]]


def effective_groups(group: Integers) -> float:
    """The number of groups, less where a few of them hold most of the rows (Kish, 1965)."""
    sizes = np.bincount(group).astype(np.float64)
    return float(sizes.sum() ** 2 / (sizes @ sizes)) if len(group) else 0.0


def effective_groups_of_both(group: Integers, outcome: Floats) -> float:
    """The groups that a contrast of two outcomes rests on, which the rarer outcome limits.

    This is Welch's rule: about all the groups with balanced outcomes, and the rarer one's if not.
    """
    counts = np.array([effective_groups(group[outcome == value]) for value in (0, 1)])
    if not counts.all():
        return 0.0
    return min(effective_groups(group), float((1 / counts).sum() ** 2 / (1 / counts**3).sum()))


def effective_rows(hits: Floats, group: Integers) -> float:
    """How many independent rows would pin the share of hits as well as these do.

    The variance is that of resampling the groups, and the allowance for few groups is Korn and
    Graubard's (1998). The result lies between the number of groups and the number of rows.
    """
    groups, share = effective_groups(group), hits.mean()
    if groups < 2 or share in (0, 1):
        return groups
    residuals = np.bincount(group, hits - share)
    variance = residuals @ residuals / len(hits) ** 2 * groups / (groups - 1)
    variance *= (scipy.special.stdtrit(groups - 1, 0.975) / scipy.special.ndtri(0.975)) ** 2
    return float(np.clip(share * (1 - share) / max(variance, 1e-300), groups, len(hits)))
