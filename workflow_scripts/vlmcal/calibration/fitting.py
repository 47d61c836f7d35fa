"""What every calibrator takes and returns, and the optimiser that they share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import scipy

from vlmcal import registry
from vlmcal.checksums import check_number
from vlmcal.errors import InputError
from vlmcal.names import COLUMNS_IN_USE
from vlmcal.stats.arrays import Floats

Parameters = dict[str, Any]  # numbers and lists of numbers
Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Signals:
    confidence: Floats
    hallucination: Floats  # a column for each score, if the method uses any
    rivals: Floats | None = None  # of a choice: how its other options share what confidence leaves


@dataclass(frozen=True)
class Options:
    bins: int
    penalty: float  # on the square of each hallucination coefficient


@dataclass(frozen=True)
class Fit:
    parameters: Parameters
    warnings: list[str] = field(default_factory=list)


class Calibrator(registry.Extension):
    """A calibrator whose fit is a few numbers. A class with `fit` and `transform` is adapted."""

    uses_hallucination: ClassVar[bool] = False
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}  # of its stored parameters

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        raise NotImplementedError

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        raise NotImplementedError

    def scores_fitted(self, parameters: Parameters) -> int:
        """How many hallucination scores each answer had in the fit."""
        return sum(name.startswith("hallucination") for name in parameters)

    def to_file(self, parameters: Parameters) -> Parameters:
        """What a saved calibrator holds of its fit."""
        return parameters

    def from_file(self, file: Path, stored: Parameters) -> Parameters:
        for name, values in stored.items():
            for value in values if isinstance(values, list) else [values]:
                check_number(file, name, value, *self.ranges.get(name, ()))
        return stored

    @classmethod
    def adapt(cls, given: type) -> type:
        from vlmcal.calibration.adapter import adapted

        return adapted(given)

    @classmethod
    def check_declaration(cls) -> None:
        if COLUMNS_IN_USE.fullmatch(cls.name):
            raise InputError(
                "that name is already in use, by a column of the tables. Choose another."
            )


def score_names(signals: Signals) -> list[str]:
    """The keys of the scores' coefficients among a fit's parameters."""
    count = signals.hallucination.shape[1]
    return ["hallucination"] if count == 1 else [f"hallucination_{i}" for i in range(count)]


def clipped_logit(confidence: Floats, clip: float) -> Floats:
    return np.asarray(scipy.special.logit(np.clip(confidence, clip, 1 - clip)))


def minimise(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]],
    start: dict[str, float],
    bounds: Sequence[Bounds],
) -> tuple[Floats, list[str]]:
    """The best values, with a warning for each that rests on a bound or if the search failed."""
    from scipy.optimize import minimize  # which is slow to import, and planning never needs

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
