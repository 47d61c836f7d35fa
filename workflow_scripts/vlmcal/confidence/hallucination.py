"""Hallucination scores from clustered answers. Higher always means more likely hallucinated."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, softmax

from vlmcal.stats.arrays import Floats, numbers, same_length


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
    scores = clean_scores(greedy, clean, clean_logprobs)
    clean_ids, clean_weights = _draws(clean, clean_logprobs, "clean")
    perturbed_ids, perturbed_weights = _draws(perturbed, perturbed_logprobs, "perturbed")
    clusters = np.unique(np.concatenate([[greedy], clean_ids, perturbed_ids]))
    on_clean = np.equal.outer(clusters, clean_ids) @ clean_weights
    on_perturbed = np.equal.outer(clusters, perturbed_ids) @ perturbed_weights
    # VASE applies the softmax to probabilities, not to their logs.
    contrast = softmax(on_clean + numbers([alpha], "alpha") * (on_clean - on_perturbed))
    return scores | {"vase": float(entr(contrast).sum())}


def clean_scores(greedy: int, clean: ArrayLike, clean_logprobs: ArrayLike) -> dict[str, float]:
    """The two scores that need no perturbed view."""
    ids, weights = _draws(clean, clean_logprobs, "clean")
    shares = np.equal.outer(np.unique(ids), ids) @ weights
    return {
        "semantic_entropy": float(entr(shares / shares.sum()).sum()),
        "radflag": float(np.mean(ids != numbers([greedy], "greedy"))),
    }


def _draws(clusters: ArrayLike, logprobs: ArrayLike, name: str) -> tuple[Floats, Floats]:
    ids, logs = numbers(clusters, name), numbers(logprobs, f"{name}_logprobs")
    same_length(**{name: ids, f"{name}_logprobs": logs})
    if logs.max() > 0:
        raise ValueError(f"{name}_logprobs must be 0 or less: pass logs, not probabilities")
    return ids, softmax(logs)
