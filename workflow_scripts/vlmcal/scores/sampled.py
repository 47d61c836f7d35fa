"""The hallucination scores that compare clustered draws: VASE, semantic entropy and RadFlag."""

from typing import TYPE_CHECKING

import numpy as np
import scipy
from numpy.typing import ArrayLike

from vlmcal import registry
from vlmcal.engine.requests import CLEAN, PERTURBED
from vlmcal.scores.score import Draw, Evidence, Score
from vlmcal.stats.arrays import Floats, numbers, same_length
from vlmcal.study.section import Section

if TYPE_CHECKING:
    from vlmcal.study.schema import Study


@registry.score("vase")
class Vase(Score):
    position, needs = 10, (CLEAN, PERTURBED)

    class Settings(Section):
        alpha: float

    @classmethod
    def settings_in(cls, study: "Study") -> registry.OwnSettings:
        return {"alpha": study.hallucination_scoring.alpha}

    def compute(self, evidence: Evidence) -> float:
        (clean, clean_logprobs), (perturbed, perturbed_logprobs) = (
            _columns(evidence.clean),
            _columns(evidence.perturbed),
        )
        return _vase(
            evidence.greedy.cluster,
            clean,
            perturbed,
            clean_logprobs,
            perturbed_logprobs,
            self.settings.alpha,
        )


@registry.score("semantic_entropy")
class SemanticEntropy(Score):
    position = 20

    def compute(self, evidence: Evidence) -> float:
        return _semantic_entropy(*_columns(evidence.clean))


@registry.score("radflag")
class RadFlag(Score):
    position = 30

    def compute(self, evidence: Evidence) -> float:
        return _radflag(evidence.greedy.cluster, _columns(evidence.clean)[0])


def hallucination_scores(
    greedy: int,
    clean: ArrayLike,
    perturbed: ArrayLike,
    clean_logprobs: ArrayLike,
    perturbed_logprobs: ArrayLike,
    *,
    alpha: float = 1.0,
) -> dict[str, float]:
    """Semantic entropy, RadFlag and VASE (Liao et al., 2025).

    `greedy` is the greedy answer's cluster id. `clean` and `perturbed` are the cluster ids of the
    draws on the image and on its perturbed views, each with its mean token log-probability.
    """
    return {
        "semantic_entropy": _semantic_entropy(clean, clean_logprobs),
        "radflag": _radflag(greedy, clean),
        "vase": _vase(greedy, clean, perturbed, clean_logprobs, perturbed_logprobs, alpha),
    }


def _vase(
    greedy: int,
    clean: ArrayLike,
    perturbed: ArrayLike,
    clean_logprobs: ArrayLike,
    perturbed_logprobs: ArrayLike,
    alpha: float,
) -> float:
    clean_ids, clean_weights = _draws(clean, clean_logprobs, "clean")
    perturbed_ids, perturbed_weights = _draws(perturbed, perturbed_logprobs, "perturbed")
    clusters = np.unique(np.concatenate([[greedy], clean_ids, perturbed_ids]))
    on_clean = np.equal.outer(clusters, clean_ids) @ clean_weights
    on_perturbed = np.equal.outer(clusters, perturbed_ids) @ perturbed_weights
    # VASE applies the softmax to probabilities, not to their logs.
    contrast = on_clean + numbers([alpha], "alpha") * (on_clean - on_perturbed)
    return float(scipy.special.entr(scipy.special.softmax(contrast)).sum())


def _semantic_entropy(clean: ArrayLike, clean_logprobs: ArrayLike) -> float:
    ids, weights = _draws(clean, clean_logprobs, "clean")
    shares = np.equal.outer(np.unique(ids), ids) @ weights
    return float(scipy.special.entr(shares / shares.sum()).sum())


def _radflag(greedy: int, clean: ArrayLike) -> float:
    return float(np.mean(numbers(clean, "clean") != numbers([greedy], "greedy")))


def _columns(draws: list[Draw]) -> tuple[list[int], list[float]]:
    return [draw.cluster for draw in draws], [draw.mean_logprob for draw in draws]


def _draws(clusters: ArrayLike, logprobs: ArrayLike, name: str) -> tuple[Floats, Floats]:
    ids, logs = numbers(clusters, name), numbers(logprobs, f"{name}_logprobs")
    same_length(**{name: ids, f"{name}_logprobs": logs})
    if logs.max() > 0:
        raise ValueError(f"{name}_logprobs must be 0 or less: pass logs, not probabilities")
    return ids, scipy.special.softmax(logs)
