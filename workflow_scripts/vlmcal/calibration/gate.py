"""HAC-Gate: c * sigmoid(-a * hallucination + b), Equation 2 of the medical paper."""

import numpy as np
from scipy.special import expit, log_expit

from vlmcal.calibration.fitting import Calibrator, Fit, Options, Parameters, Signals, minimise
from vlmcal.stats.arrays import Floats

CLIP = 1e-6


def _fit(signals: Signals, correct: Floats, options: Options) -> Fit:
    confidence = np.clip(signals.confidence, CLIP, 1 - CLIP)
    centre = signals.hallucination.mean()
    centred = signals.hallucination - centre

    def loss(weights: Floats) -> tuple[float, Floats]:
        slope, intercept = weights
        opening = intercept - slope * centred
        calibrated = confidence * expit(opening)
        log_hit, log_miss = np.log(confidence) + log_expit(opening), np.log1p(-calibrated)
        error = -np.mean(correct * log_hit + (1 - correct) * log_miss)
        by_opening = (calibrated - correct) / (1 - calibrated) * expit(-opening)
        by_slope = -np.mean(by_opening * centred) + 2 * options.penalty * slope
        return float(error + options.penalty * slope**2), np.array([by_slope, by_opening.mean()])

    start = {"hallucination coefficient": 0.0, "intercept": 0.0}
    (slope, intercept), warnings = minimise(loss, start, [(0, None), (None, None)])
    parameters = {"hallucination": float(slope), "intercept": float(intercept + slope * centre)}
    return Fit(parameters, warnings)


def _apply(parameters: Parameters, signals: Signals) -> Floats:
    opening = parameters["intercept"] - parameters["hallucination"] * signals.hallucination
    return np.asarray(signals.confidence * expit(opening))


GATE = Calibrator(_fit, _apply, uses_hallucination=True)
