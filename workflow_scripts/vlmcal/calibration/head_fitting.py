"""Fit a head, as in Section 3 of the yes/no paper."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from vlmcal.calibration.head import Head
from vlmcal.calibration.readout import TooFewLabelsError, fit_platt
from vlmcal.data.folds import assign_folds
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.decisions import Decisions

GRID = (0.001, 0.003, 0.01, 0.1, 1.0, 10.0)
FOLDS, ECE_BINS, MOST_ECE = 5, 10, 0.05


class HeadFit(NamedTuple):
    head: Head
    c: float
    held_out: Floats  # each item's logit from the folds that left it out, before any Platt step
    ece: float  # of those logits


def fit_head(hidden: Floats, label: Floats, groups: Sequence[str], seed: int) -> HeadFit:
    """Copies of one photo share a fold, or the choice of C would reward memorising them."""
    held_out = np.empty((len(GRID), len(label)))
    for fitted, scored in head_folds(label, groups, seed):
        for index, head in enumerate(_regressions(hidden[fitted], label[fitted], GRID)):
            held_out[index, scored] = head.logit(hidden[scored])
    losses = np.logaddexp(0, held_out) - label * held_out
    best = int((losses @ compute_sample_weight("balanced", label)).argmin())

    (head,) = _regressions(hidden, label, GRID[best : best + 1])
    ece = Decisions(label, held_out[best]).observed("ece", ECE_BINS)
    if ece > MOST_ECE:
        head = head._replace(platt=fit_platt(held_out[best], label))
    return HeadFit(head, GRID[best], held_out[best], ece)


def head_folds(label: Floats, groups: Sequence[str], seed: int) -> list[tuple[Integers, Integers]]:
    yes, no = (len(set(np.asarray(groups)[label == value])) for value in (1, 0))
    if min(yes, no) < FOLDS:
        raise TooFewLabelsError(
            f"a head needs {FOLDS} photos of each answer, and there are {yes} yes and {no} no"
        )
    fold = assign_folds(groups, FOLDS, seed, label)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def _regressions(hidden: Floats, label: Floats, grid: Sequence[float]) -> list[Head]:
    scaler = StandardScaler()
    features = scaler.fit_transform(hidden)
    # An L2 fit lies in the span of its items, so with fewer items than features nothing is lost
    # by solving there, and it is many times faster.
    basis = np.linalg.qr(features.T)[0]
    spanned = features @ basis
    solver = LogisticRegression(
        class_weight="balanced", solver="newton-cholesky", tol=1e-8, warm_start=True
    )
    heads = []
    for c in grid:
        solver.set_params(C=c).fit(spanned, label)
        weights, intercept = basis @ solver.coef_[0], float(solver.intercept_[0])
        heads.append(Head(scaler.mean_, scaler.scale_, weights, intercept))
    return heads
