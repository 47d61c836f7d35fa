"""The head on an encoder's features: a ridge regression, scaled to logits on held-out groups.

Ridge has a closed form for the fit that leaves a group out, so every photo is scored as an unseen
one at the price of a single fit. docs/method.md has the formulas.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from vlmcal.calibration.head import Head
from vlmcal.calibration.readout import fit_platt
from vlmcal.decider.encoding.spec import EncoderSpec
from vlmcal.stats.arrays import Floats, Integers

# For standardised labels, and features whose variances sum to 1. The first is the usual one.
PENALTIES = (2.0, 0.5, 0.1)
CLEAR_GAIN = 2  # standard errors, by which a weaker penalty must be better
# The weight of the text side's standardised score before any label, and how free labels are to
# change it. Enough labels overrule a text that misleads.
PRIOR_WEIGHT, PRIOR_FREEDOM = 0.15, 0.15
LEAST_SLOPE = 0.01  # keeps the order of photos where the held-out groups show no skill
CONSTANT = 1e-6  # a column that varies less, as a share of its size, shows only rounding


def fit_encoder_head(
    spec: EncoderSpec,
    features: Floats,
    label: Floats,
    groups: Sequence[str],
    prior: Floats | None = None,
) -> tuple[Head, Floats]:
    """`fit_ridge_head` on all features but the summary, whose weights are 0."""
    used, rest = slice(-spec.summary_width), (0, spec.summary_width)
    prior = None if prior is None else prior[used]
    head, held_out = fit_ridge_head(features[:, used], label, groups, prior)
    mean, weights = np.pad(head.mean, rest), np.pad(head.weights, rest)
    return Head(mean, np.pad(head.sd, rest, constant_values=1), weights, head.intercept), held_out


def fit_ridge_head(
    features: Floats, label: Floats, groups: Sequence[str], prior: Floats | None = None
) -> tuple[Head, Floats]:
    """The head, and each photo's logit under the weights that the other groups' labels give.

    The columns' scales, the penalty, and the slope and intercept that turn a score into a logit
    are shared by all those fits.
    """
    label = np.asarray(label, dtype=float)
    mean, sd = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    sd = np.where(sd > CONSTANT * np.abs(mean), sd, 1) * np.sqrt(len(sd))
    scaled = (features - mean) / sd
    towards_text = np.zeros(len(sd)) if prior is None else prior * sd
    towards_text /= (scaled @ towards_text).std() or 1
    by_text = scaled @ towards_text

    target = (label - label.mean()) / (label.std() or 1)
    ridge = _Ridge(
        np.column_stack([scaled, PRIOR_FREEDOM * by_text]), target - PRIOR_WEIGHT * by_text, groups
    )
    residuals = {penalty: ridge.held_out_residuals(penalty) for penalty in PENALTIES}
    penalty = _chosen(residuals, ridge.group)
    fitted, score = ridge.weights(penalty), target - residuals[penalty]
    weights = fitted[:-1] + (PRIOR_WEIGHT + PRIOR_FREEDOM * fitted[-1]) * towards_text
    slope, intercept = _scale(score, label)
    return Head(mean, sd, slope * weights, intercept), slope * score + intercept


class _Ridge:
    """Ridge regressions with a free intercept, on centred columns, from one decomposition."""

    def __init__(self, columns: Floats, target: Floats, groups: Sequence[str]) -> None:
        self._columns, self._target = columns, target
        # The components are orthogonal, and span what the columns span.
        if len(columns) <= columns.shape[1]:
            squares, vectors = np.linalg.eigh(columns @ columns.T)
            self._components = vectors * np.sqrt(squares.clip(0))
        else:
            squares, vectors = np.linalg.eigh(columns.T @ columns)
            self._components = columns @ vectors
        self._squares = squares.clip(0)
        self.group = np.unique(np.asarray(groups), return_inverse=True)[1]
        ends = np.cumsum(np.bincount(self.group))[:-1]
        self._shared = [rows for rows in np.split(np.argsort(self.group), ends) if len(rows) > 1]

    def weights(self, penalty: float) -> Floats:
        return np.asarray(self._columns.T @ self._residuals(penalty) / penalty)

    def held_out_residuals(self, penalty: float) -> Floats:
        """Each row's residual under the fit that leaves its whole group out."""
        if self.group.max() == 0:  # which leaves nothing to fit on
            return self._target
        count, residuals = len(self._target), self._residuals(penalty)
        # The hat matrix is `root @ root.T`.
        shrunk = self._components / np.sqrt(self._squares + penalty)
        root = np.column_stack([shrunk, np.full(count, count**-0.5)])
        held_out = residuals / (1 - np.einsum("ij,ij->i", root, root))
        for rows in self._shared:
            held_out[rows] = _left_out(root[rows], residuals[rows])
        return np.asarray(held_out)

    def _residuals(self, penalty: float) -> Floats:
        along = self._components.T @ self._target / (self._squares + penalty)
        return np.asarray(self._target - self._target.mean() - self._components @ along)


def _left_out(root: Floats, residuals: Floats) -> Floats:
    """Solves `(I - root @ root.T) x = residuals`, in the smaller of the two dimensions."""
    rows, columns = root.shape
    if rows <= columns:
        return np.asarray(np.linalg.solve(np.eye(rows) - root @ root.T, residuals), dtype=float)
    along = np.linalg.solve(np.eye(columns) - root.T @ root, root.T @ residuals)
    return np.asarray(residuals + root @ along)


def _chosen(residuals: dict[float, Floats], group: Integers) -> float:
    """The strongest penalty, unless a weaker one clearly errs less on the held-out groups."""
    chosen, *weaker = residuals
    for penalty in weaker:
        gain = np.bincount(group, residuals[chosen] ** 2 - residuals[penalty] ** 2)
        if gain.sum() > CLEAR_GAIN * np.linalg.norm(gain):
            chosen = penalty
    return chosen


def _scale(score: Floats, label: Floats) -> tuple[float, float]:
    """A held-out score that falls with the label is an artefact, and must not pass for skill."""
    if np.ptp(label) and np.ptp(score):
        platt = fit_platt(score, label, smoothed=True)
        if platt.slope > LEAST_SLOPE:
            return platt.slope, platt.intercept
    return LEAST_SLOPE, float(logit((label.sum() + 1) / (len(label) + 2)))
