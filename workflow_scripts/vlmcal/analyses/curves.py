"""The accuracy of the most confident answers, as more and more of them are given."""

import numpy as np

from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import Resampler, UndefinedError, share_ends
from vlmcal.stats.group_tally import GroupTally
from vlmcal.stats.groups import effective_groups, effective_rows


def accuracy_curve(
    correct: Floats, confidence: Floats, coverages: Floats, resampler: Resampler
) -> Floats:
    """For each coverage, a row of the accuracy and the ends of its interval, which may be NaN."""
    tally = GroupTally(correct, confidence, resampler.group)
    curve = np.full((len(coverages), 3), np.nan)
    curve[:, 0] = (1 - tally.risk(resampler.once, coverages)[0]).clip(0, 1)
    try:
        draws = resampler.draw(lambda weights: 1 - tally.risk(weights, coverages))
    except UndefinedError:
        return curve
    for point, coverage, own in zip(curve, coverages, draws.T, strict=True):
        kept = confidence >= np.quantile(confidence, 1 - coverage, method="lower")
        group = resampler.group[kept]
        own = resampler.widened(own, effective_groups(group))
        point[1:] = share_ends(own, point[0], effective_rows(correct[kept], group))
    return curve
