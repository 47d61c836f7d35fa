"""HAC-Gate: c * sigmoid(-a * hallucination + b), Equation 2 of the medical paper."""

import numpy as np
import scipy

from vlmcal import registry
from vlmcal.calibration.fitting import (
    Calibrator,
    Fit,
    Options,
    Parameters,
    Signals,
    minimise,
    score_names,
)
from vlmcal.stats.arrays import Floats

CLIP = 1e-6


@registry.calibrator("hac_gate")
class HacGate(Calibrator):
    position, uses_hallucination = 80, True

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        confidence = np.clip(signals.confidence, CLIP, 1 - CLIP)
        centre = signals.hallucination.mean(axis=0)
        centred = signals.hallucination - centre

        def loss(weights: Floats) -> tuple[float, Floats]:
            slopes, intercept = weights[:-1], weights[-1]
            opening = intercept - centred @ slopes
            calibrated = confidence * scipy.special.expit(opening)
            log_hit = np.log(confidence) + scipy.special.log_expit(opening)
            log_miss = np.log1p(-calibrated)
            error = -np.mean(correct * log_hit + (1 - correct) * log_miss)
            by_opening = (calibrated - correct) / (1 - calibrated) * scipy.special.expit(-opening)
            by_slopes = -by_opening @ centred / len(correct) + 2 * options.penalty * slopes
            return float(error + options.penalty * slopes @ slopes), np.r_[
                by_slopes, by_opening.mean()
            ]

        names = score_names(signals)
        start = {f"{name} coefficient": 0.0 for name in names} | {"intercept": 0.0}
        weights, warnings = minimise(loss, start, [*[(0, None)] * len(names), (None, None)])
        parameters = dict(zip(names, weights.tolist(), strict=False))
        return Fit(parameters | {"intercept": float(weights[-1] + weights[:-1] @ centre)}, warnings)

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        slopes = [parameters[name] for name in score_names(signals)]
        opening = parameters["intercept"] - signals.hallucination @ slopes
        return np.asarray(signals.confidence * scipy.special.expit(opening))
