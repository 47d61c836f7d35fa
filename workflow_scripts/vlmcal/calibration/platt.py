"""Platt scaling and HAC-Platt: sigmoid(a * x + b * hallucination + d), x being c or logit(c)."""

from functools import partial

import numpy as np
from scipy.special import expit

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


def platt(*, on_logit: bool, hac: bool, signed: bool = True) -> Calibrator:
    """With `signed`, HAC's confidence can only raise the result and hallucination only lower it."""
    return Calibrator(partial(_fit, on_logit, hac, signed), partial(_apply, on_logit, hac), hac)


def _features(on_logit: bool, hac: bool, signals: Signals) -> dict[str, Floats]:
    confidence = clipped_logit(signals.confidence, CLIP) if on_logit else signals.confidence
    scores = zip(score_names(signals), signals.hallucination.T, strict=True) if hac else ()
    return {"confidence": confidence, **dict(scores)}


def _fit(
    on_logit: bool, hac: bool, signed: bool, signals: Signals, correct: Floats, options: Options
) -> Fit:
    features = _features(on_logit, hac, signals)
    raw = np.column_stack(list(features.values()))
    # Standardising conditions the search, and leaves a constant feature with no weight.
    varies = np.ptp(raw, axis=0) > 1e-12
    centre, scale = raw.mean(axis=0), np.where(varies, raw.std(axis=0), 1.0)
    design = np.column_stack([(raw - centre) / scale * varies, np.ones(len(raw))])
    penalty = np.array([0, *(options.penalty / scale[1:] ** 2), 0])

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = design @ weights
        error = np.mean(np.logaddexp(0, logits) - correct * logits)
        gradient = design.T @ (expit(logits) - correct) / len(correct)
        return float(error + penalty @ weights**2), gradient + 2 * penalty * weights

    start = {f"{name} coefficient": 0.0 for name in features} | {"intercept": 0.0}
    bounds = (
        [RAISES, *[LOWERS] * (len(features) - 1), FREE] if hac and signed else [FREE] * len(start)
    )
    weights, warnings = minimise(loss, start, bounds)
    slopes = weights[:-1] / scale
    if slopes[0] < 0:
        warnings.append("the slope is negative, which reverses the ranking")
    parameters = dict(zip(features, slopes.tolist(), strict=True))
    return Fit(parameters | {"intercept": float(weights[-1] - slopes @ centre)}, warnings)


def _apply(on_logit: bool, hac: bool, parameters: Parameters, signals: Signals) -> Floats:
    terms = (parameters[name] * x for name, x in _features(on_logit, hac, signals).items())
    return np.asarray(expit(parameters["intercept"] + sum(terms)))
