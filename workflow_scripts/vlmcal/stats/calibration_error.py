"""ECE and ACE beside their noise floors.

A finite sample shows some calibration error even from a perfectly calibrated predictor. The floor
is the mean error of such a predictor with the same confidences, over simulated outcomes.
"""

from typing import Any

import numpy as np

from vlmcal.stats.arrays import Floats
from vlmcal.stats.tally import bin_index, equal_count_edges

ERRORS = ("ece", "ece_floor", "ace", "ace_floor")


def calibration_errors(
    correct: Floats,
    confidence: Floats,
    bins: int,
    simulations: int,
    seed: int,
    ace_ties: str = "share",
) -> dict[str, float]:
    """Both errors are sums of |weights . (confidence - outcome)| over bins, so one product of
    matrices scores all simulations."""
    random = np.random.default_rng(seed)
    n = len(correct)
    equal_width = np.equal.outer(bin_index(confidence, bins), np.arange(bins)) / n
    ties = random.permutation(n) if ace_ties == "cut" else None
    weights = np.hstack([equal_width, _equal_count(confidence, min(bins, n), ties)])

    observed = np.abs((confidence - correct) @ weights)
    chances = confidence.astype(np.float32)
    simulated = random.random((simulations, n), dtype=np.float32) < chances
    floor = np.abs((chances - simulated) @ weights.astype(np.float32)).mean(axis=0)
    sums = (observed[:bins], floor[:bins], observed[bins:], floor[bins:])
    return {name: float(part.sum()) for name, part in zip(ERRORS, sums, strict=True)}


def _equal_count(confidence: Floats, bins: int, tie_order: Any) -> Floats:
    """An item covers its tie group's ranks evenly or, given `tie_order`, one rank of its own."""
    if tie_order is None:
        ordered = np.sort(confidence)
        first = np.searchsorted(ordered, confidence, side="left")
        last = np.searchsorted(ordered, confidence, side="right")
    else:
        first = np.argsort(np.lexsort((tie_order, confidence)))
        last = first + 1
    edges = equal_count_edges(np.array([float(len(confidence))]), bins)[0]
    below_edge = np.clip((edges - first[:, None]) / (last - first)[:, None], 0, 1)
    return np.asarray(np.diff(below_edge) / np.diff(edges) / bins)
