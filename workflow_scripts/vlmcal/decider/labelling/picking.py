"""Choose the photos whose labels would settle the most doubt about the others.

The model is ridge regression on 0 and 1, read as a Gaussian process: it takes milliseconds to fit
again, and knows which photos a label would say something about.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from vlmcal.stats.arrays import Floats

PICKS = 12  # enough for a few pages until the next fit
SHORTLIST = 400  # the most doubtful candidates, among which the picks are made
MOST_LABELS = 2000  # the newest, because a fit costs the cube of their number
NOISE, OFFSET = 1.0, 0.1  # variances, beside the features' 1
TEXT_WEIGHT = 0.1  # of one standard deviation of the match with the text
YES_AT_FIRST = 0.3  # people mostly ask about the rarer thing
DOUBT_SCALE, LEAST_DOUBT = 0.05, 0.01


def pick(
    features: Floats,
    answers: Sequence[int],
    priors: Sequence[Floats | None],
    summary_width: int = 0,
) -> list[int]:
    """The positions of the most useful candidates, the best first.

    `features` has a row for each of the `answers`, and then one for each candidate. An answer is
    the index of a class, or 0 for yes and 1 for no, or -1 for "can't tell". `priors` has the text's
    weights for each class, or else one entry for yes. The last `summary_width` columns are left
    out, as the head leaves them out.
    """
    features, answer = features[max(0, len(answers) - MOST_LABELS) :], np.array(answers, dtype=int)
    answer = answer[-MOST_LABELS:]
    text = np.column_stack([np.zeros(len(features)) if p is None else features @ p for p in priors])
    text = TEXT_WEIGHT * _standardised(text)
    used = features.shape[1] - summary_width
    scaled = _standardised(features[:, :used]) / used**0.5
    shared = np.column_stack([text / len(priors) ** 0.5, np.full(len(text), OFFSET**0.5)])
    points = np.hstack([scaled, shared], dtype=np.float32)
    if len(priors) == 1:
        mean = np.hstack([YES_AT_FIRST + text, 1 - YES_AT_FIRST - text])
    else:
        mean = 1 / len(priors) + text

    # A photo that nobody could tell moves no estimate, but makes its like less worth asking about.
    told, seen, candidates = (
        np.flatnonzero(answer >= 0),
        points[: len(answer)],
        points[len(answer) :],
    )
    misfit = np.eye(mean.shape[1])[answer[told]] - mean[told]
    weights = (points[told].T @ _solve(points[told], misfit)).astype(np.float32)
    second, best = np.sort(mean[len(answer) :] + candidates @ weights, axis=1)[:, -2:].T
    margin = (best - second) / 2
    shortlist = np.argsort(margin, kind="stable")[:SHORTLIST]

    listed = candidates[shortlist]
    overlap = seen @ listed.T
    covariance = listed @ listed.T - overlap.T @ _solve(seen, overlap)
    wrong = ndtr(-margin[shortlist] / np.sqrt(DOUBT_SCALE * (covariance.diagonal() + NOISE)))
    doubt, chosen = wrong * (1 - wrong) + LEAST_DOUBT, list[int]()
    for _ in range(min(PICKS, len(shortlist))):
        spread = covariance.diagonal() + NOISE
        worth = doubt * (doubt @ covariance**2) / spread
        worth[chosen] = -1
        chosen.append(own := int(worth.argmax()))
        # Its label is not known yet, but its like are no longer worth as much.
        covariance -= np.outer(covariance[own], covariance[own] / spread[own])
    return [int(shortlist[own]) for own in chosen]


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-6))


def _solve(points: NDArray[np.float32], right: ArrayLike) -> Floats:
    kernel = points @ points.T + NOISE * np.eye(len(points))
    return np.asarray(cho_solve(cho_factor(kernel), right))
