"""The means of several columns over the same rows, with intervals from the same resamples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vlmcal.analyses.cells import Row
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import FEWEST_GROUPS, Resampler, interval, share_ends
from vlmcal.stats.groups import effective_rows

Columns = Mapping[str, NDArray[Any]]  # a boolean column's mean is a share
NO_INTERVAL = f"no interval: there are fewer than {FEWEST_GROUPS} groups to resample"


def draw_means(columns: Columns, resampler: Resampler) -> dict[str, Floats]:
    """Each column's mean on each resample of the groups. With too few groups there are none."""
    if resampler.count < FEWEST_GROUPS:
        return {}
    sums = np.column_stack([np.bincount(resampler.group, own) for own in columns.values()])
    sizes = np.bincount(resampler.group).astype(np.float64)
    means = resampler.draw(lambda weights: weights @ sums / (weights @ sizes)[:, None])
    return dict(zip(columns, means.T, strict=True))


def estimates(columns: Columns, draws: Mapping[str, Floats], resampler: Resampler) -> Row:
    """Each column's mean, and where it has draws its interval as `_low` and `_high`."""
    row: Row = {}
    for name, values in columns.items():
        row[name] = mean = float(values.mean())
        if name in draws:
            means = resampler.widened(draws[name], resampler.support())
            row[f"{name}_low"], row[f"{name}_high"] = (
                share_ends(means, mean, effective_rows(values.astype(float), resampler.group))
                if values.dtype == bool
                else interval(means).clip(values.min(), values.max())
            )
    return row
