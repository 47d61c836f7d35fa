"""One fit and transform interface over all calibrators."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from vlmcal import registry
from vlmcal.calibration.fitting import Options, Parameters, Signals
from vlmcal.checksums import edited, is_edited, read_stored, write_checked
from vlmcal.errors import suggest
from vlmcal.stats import arrays
from vlmcal.stats.arrays import Floats

FORMAT_VERSION = 1


class CalibrationWarning(UserWarning):
    """The fit is usable, but the data gave it too little, or the wrong thing, to learn from."""


class CalibrationPipeline:
    """Learns a map from confidence to the chance of being correct.

    Fit it on one set of answers and apply it to others. The `hac_*` methods also take a
    hallucination score for each answer, or a row of several, where higher means more likely
    hallucinated. `method` may also name a plug-in, whose own `settings` can be given.
    """

    HAC_LAMBDA: float = 0.01
    """The weight of the squared hallucination coefficient beside the mean log loss."""

    def __init__(
        self,
        method: str = "temperature_scaling",
        num_bins: int = 15,
        *,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        if method not in registry.calibrator:
            hint = suggest(str(method), registry.calibrator.names())
            raise ValueError(f"unknown method {method!r}. {hint} A plug-in must be imported first.")
        self.settings = registry.calibrator.checked_settings(method, settings or {})
        self._calibrator = registry.calibrator.make(method, self.settings)
        self.method = method
        self.num_bins = arrays.positive_integer(num_bins, "num_bins")
        self.parameters: Parameters | None = None

    @property
    def requires_hallucination_scores(self) -> bool:
        return self._calibrator.uses_hallucination

    def fit(
        self,
        confidences: ArrayLike,
        correctness: ArrayLike,
        hallucination_scores: ArrayLike | None = None,
        *,
        rivals: ArrayLike | None = None,
    ) -> Self:
        """For multiple choice, `rivals` has a row for each answer, which temperature scaling uses.

        A row holds the probabilities of the options that were not chosen, or any numbers in their
        proportions, and NaN beyond the item's last option.
        """
        signals = self._signals(confidences, hallucination_scores, rivals)
        correct = arrays.labels(correctness, "correctness")
        arrays.same_length(confidences=signals.confidence, correctness=correct)
        if correct.min() == correct.max():
            raise ValueError("correctness has one class: a fit needs correct and wrong answers")
        if not 0 <= self.HAC_LAMBDA < np.inf:
            raise ValueError(f"HAC_LAMBDA must be 0 or more, not {self.HAC_LAMBDA}")

        options = Options(self.num_bins, self.HAC_LAMBDA)
        fit = self._calibrator.fit_parameters(signals, correct, options)
        self.parameters = fit.parameters
        for message in [*_separation_warning(signals.confidence, correct), *fit.warnings]:
            warnings.warn(f"{self.method}: {message}", CalibrationWarning, stacklevel=2)
        return self

    def transform(
        self,
        confidences: ArrayLike,
        hallucination_scores: ArrayLike | None = None,
        *,
        rivals: ArrayLike | None = None,
    ) -> Floats:
        if self.parameters is None:
            raise ValueError("this pipeline is not fitted: call fit before transform")
        signals = self._signals(confidences, hallucination_scores, rivals)
        fitted = self._calibrator.scores_fitted(self.parameters)
        if (given := signals.hallucination.shape[1]) != fitted:
            raise ValueError(f"this pipeline was fitted on {fitted} scores an answer, not {given}")
        return self._calibrator.apply(self.parameters, signals)

    def fit_transform(
        self,
        confidences: ArrayLike,
        correctness: ArrayLike,
        hallucination_scores: ArrayLike | None = None,
        *,
        rivals: ArrayLike | None = None,
    ) -> Floats:
        """Calibrate the very answers that were fitted. Metrics on the result are optimistic."""
        self.fit(confidences, correctness, hallucination_scores, rivals=rivals)
        return self.transform(confidences, hallucination_scores, rivals=rivals)

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.parameters is None:
            raise ValueError("this pipeline is not fitted: call fit before save")
        stored = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "num_bins": self.num_bins,
            "parameters": self._calibrator.to_file(self.parameters),
        }
        write_checked(Path(path), stored | ({"settings": self.settings} if self.settings else {}))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved calibrator. A file that has changed since it was saved is refused."""
        try:
            stored = read_stored(Path(path), FORMAT_VERSION)
            pipeline = cls(stored["method"], stored["num_bins"], settings=stored.get("settings"))
            pipeline.parameters = pipeline._calibrator.from_file(
                Path(path), dict(stored["parameters"])
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} holds no readable calibrator: {error}") from None
        if is_edited(stored):
            raise edited(Path(path))
        return pipeline

    def _signals(
        self,
        confidences: ArrayLike,
        hallucination_scores: ArrayLike | None,
        rivals: ArrayLike | None,
    ) -> Signals:
        confidence = arrays.probabilities(confidences, "confidences")
        if not self.requires_hallucination_scores:
            return Signals(confidence, np.zeros((len(confidence), 0)), _rivals(rivals, confidence))
        if hallucination_scores is None:
            raise ValueError(f"{self.method} needs hallucination_scores, one for each answer")
        hallucination = arrays.columns(hallucination_scores, "hallucination_scores")
        arrays.same_length(confidences=confidence, hallucination_scores=hallucination)
        return Signals(confidence, hallucination)


def _rivals(given: ArrayLike | None, confidence: Floats) -> Floats | None:
    if given is None:
        return None
    rivals = np.asarray(given, dtype=np.float64)
    if rivals.ndim != 2 or np.isnan(rivals).all(axis=1).any():
        raise ValueError("rivals must have a row for each answer, with at least one number in it")
    if (rivals < 0).any() or np.isinf(rivals).any():
        raise ValueError("rivals must be probabilities, and not logits")
    arrays.same_length(confidences=confidence, rivals=rivals)
    return rivals


def _separation_warning(confidence: Floats, correct: Floats) -> list[str]:
    hits, misses = confidence[correct == 1], confidence[correct == 0]
    if np.ptp(confidence) > 0 and (hits.min() >= misses.max() or misses.min() >= hits.max()):
        return ["confidence separates correct from wrong answers, so the fit is too sure"]
    return []
