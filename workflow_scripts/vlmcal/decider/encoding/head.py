"""The head on an encoder's features: ridge regression, scaled to logits on held-out groups."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import expit

from vlmcal.calibration.head import Head
from vlmcal.decider.encoding.spec import EncoderSpec
from vlmcal.stats.arrays import Floats

PENALTY = 1.0


def fit_encoder_head(
    spec: EncoderSpec,
    features: Floats,
    label: Floats,
    groups: Sequence[str],
    seed: int,
    prior: Floats | None = None,
) -> tuple[Head, Floats]:
    """The head, and each photo's logit under the weights that the other groups' labels give."""
    label = np.asarray(label, dtype=float)
    mean, sd = features.mean(axis=0), features.std(axis=0)
    sd = np.where(sd > 1e-9, sd, 1) * np.sqrt(features.shape[1])
    scaled = (features - mean) / sd
    kernel = scaled @ scaled.T + 1e4 + PENALTY * np.eye(len(label))
    inverse = cho_solve(cho_factor(kernel), np.eye(len(label)))
    dual, held_out = inverse @ label, np.zeros(len(label))
    number = np.unique(np.asarray(groups), return_inverse=True)[1]
    for rows in np.split(np.argsort(number), np.cumsum(np.bincount(number))[:-1]):
        if len(rows) < len(label):
            residual = np.linalg.solve(inverse[np.ix_(rows, rows)], dual[rows])
            held_out[rows] = label[rows] - residual - np.delete(label, rows).mean()
    slope, intercept = _scale(held_out, label)
    return Head(mean, sd, slope * scaled.T @ dual, intercept), slope * held_out + intercept


def _scale(score: Floats, label: Floats) -> tuple[float, float]:
    yes, no = label.sum(), (1 - label).sum()
    target = np.where(label == 1, (yes + 1) / (yes + 2), 1 / (no + 2))

    def loss(values: Floats) -> tuple[float, Floats]:
        logit = values[0] * score + values[1]
        error = expit(logit) - target
        return (np.logaddexp(0, logit) - target * logit).sum(), np.array(
            [error @ score, error.sum()]
        )

    slope, intercept = minimize(loss, [4, 0], jac=True, bounds=[(0.01, None), (None, None)]).x
    return float(slope), float(intercept)
