"""The hallucination scores that need no sampling, only the tokens of the greedy answer."""

from collections.abc import Sequence

import numpy as np

from vlmcal import registry
from vlmcal.scores.score import Evidence, Score
from vlmcal.strategies.evidence import CONTRAST, TRACED


@registry.score("mean_nll")
class MeanSurprise(Score):
    position, needs = 40, (TRACED,)

    def compute(self, evidence: Evidence) -> float:
        return -_mean(evidence.traced.logprobs)


@registry.score("max_nll")
class GreatestSurprise(Score):
    position, needs = 50, (TRACED,)

    def compute(self, evidence: Evidence) -> float:
        return -min(evidence.traced.logprobs)


@registry.score("nll_spread")
class SurpriseSpread(Score):
    position, needs = 60, (TRACED,)

    def compute(self, evidence: Evidence) -> float:
        return float(np.std(evidence.traced.logprobs))


@registry.score("image_contrast")
class ImageContrast(Score):
    """An answer that is just as likely without the image did not come from the image."""

    position, needs = 80, (CONTRAST,)

    def compute(self, evidence: Evidence) -> float:
        answer = evidence.contrast
        return float(np.mean(answer.blind_logprobs or ())) - _mean(answer.logprobs)


def _mean(logprobs: Sequence[float]) -> float:
    return sum(logprobs) / len(logprobs)
