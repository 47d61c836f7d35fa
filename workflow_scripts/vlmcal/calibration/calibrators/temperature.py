"""Temperature scaling: sigmoid(logit(c) / T), or for a choice softmax(log(p) / T).

The two agree with two options. With n, a high temperature leads to 1 / n and not to a half.
"""

import numpy as np
import scipy

from vlmcal import registry
from vlmcal.calibration.fitting import (
    Calibrator,
    Fit,
    Options,
    Parameters,
    Signals,
    clipped_logit,
    minimise,
)
from vlmcal.stats.arrays import Floats

CLIP = 1e-7
INVERSE_BOUNDS = (0.01, 100.0)
OVER_OPTIONS = "over_options"  # marks a fit that was given rivals


@registry.calibrator("temperature_scaling")
class TemperatureScaling(Calibrator):
    position, ranges = 10, {"temperature": (1e-3, 1e3)}

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        logits, rivals = clipped_logit(signals.confidence, CLIP), _log_shares(signals)

        def loss(inverse: Floats) -> tuple[float, Floats]:  # better behaved in 1 / T than in T
            scaled, slope = _scaled(logits, rivals, inverse[0])
            gradient = np.mean((scipy.special.expit(scaled) - correct) * slope, keepdims=True)
            return float(np.mean(np.logaddexp(0, scaled) - correct * scaled)), gradient

        inverse, warnings = minimise(loss, {"temperature": 1.0}, [INVERSE_BOUNDS])
        over_options = {} if rivals is None else {OVER_OPTIONS: 1.0}
        return Fit({"temperature": float(1 / inverse[0])} | over_options, warnings)

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        if (OVER_OPTIONS in parameters) != (signals.rivals is not None):
            raise ValueError("give rivals to both fit and transform, or to neither")
        logits, temperature = clipped_logit(signals.confidence, CLIP), parameters["temperature"]
        if (rivals := _log_shares(signals)) is None:
            return np.asarray(scipy.special.expit(logits / temperature))
        return np.asarray(scipy.special.expit(_scaled(logits, rivals, 1 / temperature)[0]))


def _log_shares(signals: Signals) -> Floats | None:
    """NaN stands where a row has fewer options than the widest."""
    if signals.rivals is None:
        return None
    rivals = np.maximum(signals.rivals, np.finfo(np.float64).tiny)
    return np.asarray(np.log(rivals / np.nansum(rivals, axis=1, keepdims=True)))


def _scaled(logits: Floats, rivals: Floats | None, inverse: float) -> tuple[Floats, Floats]:
    """The logit of the answer's probability at a temperature, and its slope in 1 / T."""
    if rivals is None:
        return logits * inverse, logits
    top = np.nanmax(rivals, axis=1)
    weights = np.exp((rivals - top[:, None]) * inverse)
    total = np.nansum(weights, axis=1)
    scaled = (logits - top) * inverse - np.log(total)
    return scaled, logits - np.nansum(weights * rivals, axis=1) / total
