"""Make a calibrator of any class with `fit` and `transform`, and check all that it returns.

Such a class may hold anything, and a pickle would run code when it is read. So a saved one holds
the answers that it was fitted on, and is fitted again when it is loaded.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from vlmcal import registry
from vlmcal.calibration.fitting import Calibrator, Fit, Options, Parameters, Signals
from vlmcal.errors import InputError
from vlmcal.stats import arrays
from vlmcal.stats.arrays import Floats

if TYPE_CHECKING:
    from vlmcal.study.schema import Study

CHECKED_ROWS, TOLERANCE = 200, 1e-4  # of the test that a second fit is the same as the first


class Adapter(Calibrator):
    given: ClassVar[type]

    def fit_parameters(self, signals: Signals, correct: Floats, options: Options) -> Fit:
        return Fit(self._fit(signals, correct))

    def apply(self, parameters: Parameters, signals: Signals) -> Floats:
        with registry.calibrator.entry(self.name).named_in_errors():
            returned = self._model.transform(signals.confidence.copy(), *self._scores(signals))
            try:
                calibrated = arrays.probabilities(returned, "what transform returns")
                arrays.same_length(confidence=signals.confidence, returned=calibrated)
            except ValueError as error:
                raise InputError(f"{error}.") from None
        return calibrated

    def scores_fitted(self, parameters: Parameters) -> int:
        return int(self._signals.hallucination.shape[1])

    def to_file(self, parameters: Parameters) -> Parameters:
        stored = {
            "confidence": self._signals.confidence.tolist(),
            "hallucination": self._signals.hallucination.tolist(),
            "correct": self._correct.tolist(),
            "calibrated": self._sample().tolist(),
        }
        second = type(self)()
        second.settings = self.settings
        if not second._fits_the_same(stored):
            raise InputError(
                f"{registry.calibrator.entry(self.name)} gives another result each time that it "
                "is fitted, so it cannot be saved. Give it a fixed seed."
            )
        return stored

    def from_file(self, file: Path, stored: Parameters) -> Parameters:
        if not self._fits_the_same(stored):
            raise InputError(
                f"{registry.calibrator.entry(self.name)} no longer gives the results with which "
                "it was saved. Restore its code, or fit it again."
            )
        return self._numbers()

    def try_out(self, study: "Study") -> None:
        """Real confidences are often tied, and often exactly 0 or 1."""
        random = np.random.default_rng(0)
        confidence = np.r_[0, 1, random.integers(21, size=198) / 20]
        scores = random.random((200, max(1, len(study.hac_scores)) * self.uses_hallucination))
        signals = Signals(confidence, scores)
        correct = (random.random(200) < 0.2 + 0.6 * confidence).astype(np.float64)
        self.apply(self._fit(signals, correct), signals)

    def _fit(self, signals: Signals, correct: Floats) -> Parameters:
        self._signals, self._correct = signals, correct
        with registry.calibrator.entry(self.name).named_in_errors():
            self._model: Any = self.given()
            if self.settings is not None:
                self._model.settings = self.settings
            self._model.fit(signals.confidence.copy(), correct.copy(), *self._scores(signals))
        return self._numbers()

    def _numbers(self) -> Parameters:
        """The fitted object's plain numbers, which are recorded for people to read."""
        held = getattr(self._model, "__dict__", {})
        return {name: float(value) for name, value in held.items() if isinstance(value, float)}

    def _scores(self, signals: Signals) -> list[Floats]:
        return [signals.hallucination.copy()] if self.uses_hallucination else []

    def _sample(self) -> Floats:
        rows = slice(None, None, len(self._correct) // CHECKED_ROWS + 1)
        return self.apply(
            {}, Signals(self._signals.confidence[rows], self._signals.hallucination[rows])
        )

    def _fits_the_same(self, stored: Parameters) -> bool:
        confidence, scores, correct = (
            np.array(stored[name], dtype=np.float64)
            for name in ("confidence", "hallucination", "correct")
        )
        self._fit(Signals(confidence, scores), correct)
        return bool(np.allclose(self._sample(), stored["calibrated"], rtol=0, atol=TOLERANCE))


def adapted(given: type) -> type[Adapter]:
    if not all(callable(getattr(given, name, None)) for name in ("fit", "transform")):
        raise InputError(
            "it needs the methods fit(self, confidence, correct) and transform(self, confidence)."
        )
    declared = {
        name: getattr(given, name)
        for name in ("Settings", "uses_hallucination")
        if hasattr(given, name)
    }
    return type(given.__name__, (Adapter,), {"given": given, **declared})
