"""Isotonic regression: the best non-decreasing map, linear between its knots."""

import numpy as np

from vlmcal import registry
from vlmcal.calibration.fitting import Calibrator, Fit, Options, Parameters, Signals
from vlmcal.stats.arrays import Floats
from vlmcal.stats.tally import Tally


@registry.calibrator("isotonic")
class Isotonic(Calibrator):
    position, ranges = 40, {"knots": (0, 1)}

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        from scipy.optimize import isotonic_regression  # which planning never needs

        tally = Tally.of(correct, signals.confidence)
        result = isotonic_regression(tally.hits[0] / tally.count[0], weights=tally.count[0])
        knots = np.union1d(
            result.blocks[:-1], result.blocks[1:] - 1
        )  # the ends of each flat stretch
        return Fit({"knots": tally.confidence[knots].tolist(), "values": result.x[knots].tolist()})

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        return np.interp(signals.confidence, parameters["knots"], parameters["values"]).clip(0, 1)
