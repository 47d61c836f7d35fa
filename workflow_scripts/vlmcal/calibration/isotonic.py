"""Isotonic regression: the best non-decreasing map, linear between its knots."""

import numpy as np
from scipy.optimize import isotonic_regression

from vlmcal.calibration.fitting import Calibrator, Fit, Options, Parameters, Signals
from vlmcal.stats.arrays import Floats
from vlmcal.stats.tally import Tally


def _fit(signals: Signals, correct: Floats, options: Options) -> Fit:
    tally = Tally.of(correct, signals.confidence)
    result = isotonic_regression(tally.hits[0] / tally.count[0], weights=tally.count[0])
    knots = np.union1d(result.blocks[:-1], result.blocks[1:] - 1)  # the ends of each flat stretch
    return Fit({"knots": tally.confidence[knots].tolist(), "values": result.x[knots].tolist()})


def _apply(parameters: Parameters, signals: Signals) -> Floats:
    return np.interp(signals.confidence, parameters["knots"], parameters["values"]).clip(0, 1)


ISOTONIC = Calibrator(_fit, _apply)
