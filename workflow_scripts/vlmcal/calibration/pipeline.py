"""One fit and transform interface over all calibrators."""

import os
import warnings
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from vlmcal.calibration.fitting import Calibrator, Options, Parameters, Signals
from vlmcal.calibration.gate import GATE
from vlmcal.calibration.histogram import HISTOGRAM
from vlmcal.calibration.isotonic import ISOTONIC
from vlmcal.calibration.platt import platt
from vlmcal.calibration.temperature import TEMPERATURE
from vlmcal.checksums import check_number, edited, is_edited, read_stored, write_checked
from vlmcal.errors import suggest
from vlmcal.stats import arrays
from vlmcal.stats.arrays import Floats

FORMAT_VERSION = 1
CALIBRATORS: dict[str, Calibrator] = {
    "temperature_scaling": TEMPERATURE,
    "platt": platt(on_logit=True, hac=False),
    "platt_confidence": platt(on_logit=False, hac=False),
    "isotonic": ISOTONIC,
    "histogram_binning": HISTOGRAM,
    "hac_platt": platt(on_logit=True, hac=True),
    "hac_platt_confidence": platt(on_logit=False, hac=True),
    "hac_gate": GATE,
}
RANGES = {"temperature": (1e-3, 1e3), "accuracy": (0, 1), "knots": (0, 1)}  # of stored parameters


class CalibrationWarning(UserWarning):
    """The fit is usable, but the data gave it too little, or the wrong thing, to learn from."""


class CalibrationPipeline:
    """Learns a map from confidence to the chance of being correct.

    Fit it on one set of answers and apply it to others. The `hac_*` methods also take a
    hallucination score for each answer, or a row of several, where higher means more likely
    hallucinated.
    """

    HAC_LAMBDA: float = 0.01
    """The weight of the squared hallucination coefficient beside the mean log loss."""

    def __init__(self, method: str = "temperature_scaling", num_bins: int = 15) -> None:
        if method not in CALIBRATORS:
            raise ValueError(f"unknown method {method!r}. {suggest(str(method), CALIBRATORS)}")
        self.method = method
        self.num_bins = arrays.positive_integer(num_bins, "num_bins")
        self.parameters: Parameters | None = None

    @property
    def requires_hallucination_scores(self) -> bool:
        return CALIBRATORS[self.method].uses_hallucination

    def fit(
        self,
        confidences: ArrayLike,
        correctness: ArrayLike,
        hallucination_scores: ArrayLike | None = None,
    ) -> Self:
        signals = self._signals(confidences, hallucination_scores)
        correct = arrays.labels(correctness, "correctness")
        arrays.same_length(confidences=signals.confidence, correctness=correct)
        if correct.min() == correct.max():
            raise ValueError("correctness has one class: a fit needs correct and wrong answers")
        if not 0 <= self.HAC_LAMBDA < np.inf:
            raise ValueError(f"HAC_LAMBDA must be 0 or more, not {self.HAC_LAMBDA}")

        options = Options(self.num_bins, self.HAC_LAMBDA)
        fit = CALIBRATORS[self.method].fit(signals, correct, options)
        self.parameters = fit.parameters
        for message in [*_separation_warning(signals.confidence, correct), *fit.warnings]:
            warnings.warn(f"{self.method}: {message}", CalibrationWarning, stacklevel=2)
        return self

    def transform(
        self, confidences: ArrayLike, hallucination_scores: ArrayLike | None = None
    ) -> Floats:
        if self.parameters is None:
            raise ValueError("this pipeline is not fitted: call fit before transform")
        signals = self._signals(confidences, hallucination_scores)
        fitted = sum(name.startswith("hallucination") for name in self.parameters)
        if (given := signals.hallucination.shape[1]) != fitted:
            raise ValueError(f"this pipeline was fitted on {fitted} scores an answer, not {given}")
        return CALIBRATORS[self.method].apply(self.parameters, signals)

    def fit_transform(
        self,
        confidences: ArrayLike,
        correctness: ArrayLike,
        hallucination_scores: ArrayLike | None = None,
    ) -> Floats:
        """Calibrate the very answers that were fitted. Metrics on the result are optimistic."""
        self.fit(confidences, correctness, hallucination_scores)
        return self.transform(confidences, hallucination_scores)

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.parameters is None:
            raise ValueError("this pipeline is not fitted: call fit before save")
        write_checked(Path(path), {"format_version": FORMAT_VERSION, **vars(self)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Refuses a file that has changed since it was saved."""
        try:
            stored = read_stored(Path(path), FORMAT_VERSION)
            pipeline = cls(stored["method"], stored["num_bins"])
            pipeline.parameters = dict(stored["parameters"])
            for name, values in pipeline.parameters.items():
                for value in values if isinstance(values, list) else [values]:
                    check_number(Path(path), name, value, *RANGES.get(name, ()))
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} holds no readable calibrator: {error}") from None
        if is_edited(stored):
            raise edited(Path(path))
        return pipeline

    def _signals(self, confidences: ArrayLike, hallucination_scores: ArrayLike | None) -> Signals:
        confidence = arrays.probabilities(confidences, "confidences")
        if not self.requires_hallucination_scores:
            return Signals(confidence, np.zeros((len(confidence), 0)))
        if hallucination_scores is None:
            raise ValueError(f"{self.method} needs hallucination_scores, one for each answer")
        hallucination = arrays.columns(hallucination_scores, "hallucination_scores")
        arrays.same_length(confidences=confidence, hallucination_scores=hallucination)
        return Signals(confidence, hallucination)


def _separation_warning(confidence: Floats, correct: Floats) -> list[str]:
    hits, misses = confidence[correct == 1], confidence[correct == 0]
    if np.ptp(confidence) > 0 and (hits.min() >= misses.max() or misses.min() >= hits.max()):
        return ["confidence separates correct from wrong answers, so the fit is too sure"]
    return []
