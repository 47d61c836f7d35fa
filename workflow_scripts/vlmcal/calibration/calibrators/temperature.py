"""Temperature scaling: sigmoid(logit(c) / T)."""

import numpy as np
from scipy.special import expit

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


@registry.calibrator("temperature_scaling")
class TemperatureScaling(Calibrator):
    position, ranges = 10, {"temperature": (1e-3, 1e3)}

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        logits = clipped_logit(signals.confidence, CLIP)

        def loss(inverse: Floats) -> tuple[float, Floats]:  # convex in 1 / T, unlike in T
            scaled = logits * inverse[0]
            gradient = np.mean((expit(scaled) - correct) * logits, keepdims=True)
            return float(np.mean(np.logaddexp(0, scaled) - correct * scaled)), gradient

        inverse, warnings = minimise(loss, {"temperature": 1.0}, [INVERSE_BOUNDS])
        return Fit({"temperature": float(1 / inverse[0])}, warnings)

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        return np.asarray(
            expit(clipped_logit(signals.confidence, CLIP) / parameters["temperature"])
        )
