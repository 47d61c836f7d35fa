"""What every calibrator takes and returns, and the optimiser that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from vlmcal.stats.arrays import Floats

Parameters = dict[str, Any]  # numbers and lists of numbers
Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Signals:
    confidence: Floats
    hallucination: Floats  # a column for each score, if the method uses any


@dataclass(frozen=True)
class Options:
    bins: int
    penalty: float  # on the square of each hallucination coefficient


@dataclass(frozen=True)
class Fit:
    parameters: Parameters
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Calibrator:
    fit: Callable[[Signals, Floats, Options], Fit]
    apply: Callable[[Parameters, Signals], Floats]
    uses_hallucination: bool = False


def score_names(signals: Signals) -> list[str]:
    """The keys of the scores' coefficients among a fit's parameters."""
    count = signals.hallucination.shape[1]
    return ["hallucination"] if count == 1 else [f"hallucination_{i}" for i in range(count)]


def clipped_logit(confidence: Floats, clip: float) -> Floats:
    return np.asarray(logit(np.clip(confidence, clip, 1 - clip)))


def minimise(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]],
    start: dict[str, float],
    bounds: Sequence[Bounds],
) -> tuple[Floats, list[str]]:
    """The best values, with a warning for each that rests on a bound or if the search failed."""
    result = minimize(
        loss_and_gradient,
        list(start.values()),
        jac=True,
        bounds=bounds,
        method="L-BFGS-B",
        options={"ftol": 1e-13, "gtol": 1e-8, "maxiter": 1000},
    )
    warnings = [
        f"the {name} hit its bound"
        for name, value, ends in zip(start, result.x, bounds, strict=True)
        if value in ends
    ]
    # At the optimum the line search can fail on rounding alone, so the gradient decides.
    free = [value not in ends for value, ends in zip(result.x, bounds, strict=True)]
    if not result.success and np.abs(result.jac[free]).max(initial=0) > 1e-5:
        warnings.append("the fit did not converge")
    return result.x, warnings
