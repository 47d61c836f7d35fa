"""Metrics of one set of answers. Each takes whether they were correct, then their confidence."""

from numpy.typing import ArrayLike

from vlmcal.stats.arrays import outcomes, positive_integer
from vlmcal.stats.tally import Tally


def ece(correct: ArrayLike, confidence: ArrayLike, bins: int = 15) -> float:
    """Expected calibration error over equal-width bins (Guo et al., 2017)."""
    return float(_tally(correct, confidence).ece(positive_integer(bins, "bins"))[0])


def ace(correct: ArrayLike, confidence: ArrayLike, bins: int = 15) -> float:
    """Adaptive calibration error over equal-count bins (Nixon et al., 2019).

    Items of equal confidence share their mean correctness, so row order cannot matter.
    """
    return float(_tally(correct, confidence).ace(positive_integer(bins, "bins"))[0])


def auroc(correct: ArrayLike, confidence: ArrayLike) -> float:
    """How well confidence ranks correct above wrong answers. NaN with one class."""
    return float(_tally(correct, confidence).auroc()[0])


def aurc(correct: ArrayLike, confidence: ArrayLike) -> float:
    """The mean, over k, of the error rate among the k most confident answers."""
    return float(_tally(correct, confidence).aurc()[0])


def brier(correct: ArrayLike, confidence: ArrayLike) -> float:
    """The mean squared difference between confidence and correctness."""
    return float(_tally(correct, confidence).brier()[0])


def _tally(correct: ArrayLike, confidence: ArrayLike) -> Tally:
    return Tally.of(*outcomes(correct, confidence))
