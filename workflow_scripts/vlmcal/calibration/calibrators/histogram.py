"""Histogram binning: each confidence becomes the accuracy seen in its bin."""

import numpy as np

from vlmcal import registry
from vlmcal.calibration.fitting import Calibrator, Fit, Options, Parameters, Signals
from vlmcal.stats.arrays import Floats
from vlmcal.stats.tally import Tally, bin_index


@registry.calibrator("histogram_binning")
class HistogramBinning(Calibrator):
    position, ranges = 50, {"accuracy": (0, 1)}

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        count, hits, _ = (
            part[0] for part in Tally.of(correct, signals.confidence).binned(options.bins)
        )
        filled = np.flatnonzero(count)
        # An empty bin borrows from the filled bins on either side of it.
        accuracy = np.interp(np.arange(options.bins), filled, hits[filled] / count[filled])
        reverses = accuracy[-1] < accuracy[0]
        warnings = ["the top bin is less accurate than the bottom one, which reverses the ranking"]
        return Fit({"accuracy": accuracy.tolist()}, warnings if reverses else [])

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        accuracy: Floats = np.array(parameters["accuracy"])
        return accuracy[bin_index(signals.confidence, len(accuracy))]
