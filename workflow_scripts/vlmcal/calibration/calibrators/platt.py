"""Platt scaling and HAC-Platt: sigmoid(a * x + b * hallucination + d), x being c or logit(c)."""

import numpy as np
import scipy

from vlmcal import registry
from vlmcal.calibration.fitting import (
    Bounds,
    Calibrator,
    Fit,
    Options,
    Parameters,
    Signals,
    clipped_logit,
    minimise,
    score_names,
)
from vlmcal.stats.arrays import Floats

CLIP = 1e-6
FREE: Bounds = (None, None)
RAISES: Bounds = (0, None)
LOWERS: Bounds = (None, 0)


@registry.calibrator("platt")
class PlattOnLogit(Calibrator):
    position = 20
    on_logit = True
    is_signed = (
        False  # whether confidence can only raise the result, and hallucination only lower it
    )

    def _features(self, signals: Signals) -> dict[str, Floats]:
        confidence = (
            clipped_logit(signals.confidence, CLIP) if self.on_logit else signals.confidence
        )
        scores = (
            zip(score_names(signals), signals.hallucination.T, strict=True)
            if self.uses_hallucination
            else ()
        )
        return {"confidence": confidence, **dict(scores)}

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        features = self._features(signals)
        raw = np.column_stack(list(features.values()))
        # Standardising conditions the search, and leaves a constant feature with no weight.
        varies = np.ptp(raw, axis=0) > 1e-12
        centre, scale = raw.mean(axis=0), np.where(varies, raw.std(axis=0), 1.0)
        design = np.column_stack([(raw - centre) / scale * varies, np.ones(len(raw))])
        penalty = np.array([0, *(options.penalty / scale[1:] ** 2), 0])

        def loss(weights: Floats) -> tuple[float, Floats]:
            logits = design @ weights
            error = np.mean(np.logaddexp(0, logits) - correct * logits)
            gradient = design.T @ (scipy.special.expit(logits) - correct) / len(correct)
            return float(error + penalty @ weights**2), gradient + 2 * penalty * weights

        start = {f"{name} coefficient": 0.0 for name in features} | {"intercept": 0.0}
        bounds = (
            [RAISES, *[LOWERS] * (len(features) - 1), FREE]
            if self.is_signed
            else [FREE] * len(start)
        )
        weights, warnings = minimise(loss, start, bounds)
        slopes = weights[:-1] / scale
        if slopes[0] < 0:
            warnings.append("the slope is negative, which reverses the ranking")
        parameters = dict(zip(features, slopes.tolist(), strict=True))
        return Fit(parameters | {"intercept": float(weights[-1] - slopes @ centre)}, warnings)

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        terms = (parameters[name] * x for name, x in self._features(signals).items())
        return np.asarray(scipy.special.expit(parameters["intercept"] + sum(terms)))


@registry.calibrator("platt_confidence")
class PlattOnConfidence(PlattOnLogit):
    position, on_logit = 30, False


@registry.calibrator("hac_platt")
class HacPlattOnLogit(PlattOnLogit):
    position, uses_hallucination, is_signed = 60, True, True


@registry.calibrator("hac_platt_confidence")
class HacPlattOnConfidence(HacPlattOnLogit):
    """This is Equation 1 of the medical paper."""

    position, on_logit = 70, False
