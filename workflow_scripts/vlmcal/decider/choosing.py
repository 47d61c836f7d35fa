"""Choose between the calibrated readout and a head for one task, and say what to expect of it."""

from collections.abc import Container
from typing import Any

import numpy as np
from scipy.special import expit

from vlmcal.calibration.head import Head
from vlmcal.calibration.head_fitting import fit_head, head_folds
from vlmcal.calibration.readout import fit_platt
from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.promises import Cuts, answers_at, certify
from vlmcal.decider.readings import Readings
from vlmcal.decider.scorers import Scorer, score
from vlmcal.digests import seed_from
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Floats, Integers, Mask
from vlmcal.stats.decisions import Decisions
from vlmcal.stats.groups import number_groups
from vlmcal.stats.significance import share_interval

READOUT, HEAD = "calibrated readout", "head"
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
FEWEST_OF_EACH = 10  # so that every fold, and every fold within it, has both answers


def divide(
    task: str,
    label: Floats,
    groups: list[str],
    options: FitOptions,
    never_held_out: Container[str] = (),
) -> tuple[Mask, Mask]:
    """The photos to fit on, and those held out: one of each group, so that they are independent.

    A photo's side depends on its group and the seed alone, so adding photos moves none.
    """
    names, known = np.array(groups), ~np.isnan(label)
    aside = np.array(
        [seed_from("holdout", options.seed, g) / 16**32 < options.holdout for g in groups]
    )
    aside &= np.array([group not in never_held_out for group in groups])
    fitting, held_out = known & ~aside, np.zeros(len(label), dtype=bool)
    candidates = np.flatnonzero(known & aside)
    held_out[candidates[np.unique(names[candidates], return_index=True)[1]]] = True
    yes, no = (len(set(names[fitting & (label == value)])) for value in (1, 0))
    if min(yes, no) < FEWEST_OF_EACH:
        needed = round(FEWEST_OF_EACH / (1 - options.holdout) * (1.3 if options.holdout else 1))
        left = ", once the held-out ones are set aside" if options.holdout else ""
        raise InputError(
            f"too few labels for '{task}': {yes} yes and {no} no among distinct photos{left}. "
            f"At least {needed} of each would do, and about 100 of each make a useful decider."
        )
    if options.promises and not held_out.any():
        raise InputError(
            f"no photo of '{task}' is held out, so nothing can be certified. Raise --holdout, or "
            "label more photos. Those from a sheet of deferred photos are never held out."
        )
    return fitting, held_out


def choose(
    readings: Readings,
    label: Floats,
    groups: list[str],
    methods: list[str],
    options: FitOptions,
    sides: tuple[Mask, Mask],
) -> tuple[Scorer, dict[str, Any]]:
    """Each method is fitted whole within each fold, so that its own choices cannot flatter it."""
    names, group = np.array(groups), number_groups(groups)

    def readout(rows: Any) -> Scorer:
        return fit_platt(readings.logit[rows], label[rows], smoothed=True)

    def head(rows: Any) -> Scorer:
        """Always with a Platt step. The study's rule adds one in some folds and not in others."""
        fit = fit_head(readings.hidden[rows], label[rows], names[rows].tolist(), options.seed)
        return fit.head._replace(platt=fit_platt(fit.held_out, label[rows], smoothed=True))

    fitters = {READOUT: readout, HEAD: head}
    fitting, held_out = map(np.flatnonzero, sides)
    crossed = {method: np.empty(len(fitting)) for method in methods}
    for seen, unseen in head_folds(label[fitting], names[fitting].tolist(), options.seed):
        for method in methods:
            crossed[method][unseen] = score(
                fitters[method](fitting[seen]), readings.take(fitting[unseen])
            )
    decided = {method: Decisions(label[fitting], logit) for method, logit in crossed.items()}
    compared = {
        m: {k: own.observed(k) for k in ("brier", "auroc", "accuracy")}
        for m, own in decided.items()
    }
    best = min(methods, key=lambda method: compared[method]["brier"])
    scorer = fitters[best](fitting)
    platt = scorer.platt if isinstance(scorer, Head) else scorer
    found: dict[str, Any] = {
        "method": best,
        "photos": len(fitting),
        "yes": int(label[fitting].sum()),
        "warning": platt and platt.warning,
        "compared": compared,
        "cross_validated": expectations(decided[best], group[fitting], THRESHOLDS),
        "held_out_photos": len(held_out),
        "held_out": [],
        "certified_threshold": None,
    }
    if len(held_out):
        tested = Decisions(label[held_out], score(scorer, readings.take(held_out)))
        if options.promises:
            found |= certify(tested, options, float(label[fitting].mean()))
        if cuts := found.get("cuts"):
            answers = Cuts(**cuts).answers(expit(tested.logit))
            found["at_cuts"] = _outcome(*answers, tested.label, group[held_out])
        own = filter(None, [*THRESHOLDS, found["certified_threshold"]])
        found["held_out"] = expectations(tested, group[held_out], sorted(set(own)))
    return scorer, found


def expectations(decisions: Decisions, group: Integers, thresholds: Any) -> list[dict[str, Any]]:
    return [
        {"threshold": own} | _outcome(*answers_at(decisions, own), decisions.label, group)
        for own in thresholds
    ]


def _outcome(said_yes: Mask, said_no: Mask, label: Floats, group: Integers) -> dict[str, Any]:
    """`commoner` is the accuracy of always giving the commoner answer, on all these photos."""
    is_yes, decided = label == 1, said_yes | said_no
    right = (said_yes == is_yes)[decided].astype(np.float64)
    values: list[float | None] = [None] * 3
    if len(right):
        values = [float(right.mean()), *share_interval(right, group[decided])]
    return {
        "decided": len(right),
        "coverage": len(right) / len(label),
        **dict(zip(("accuracy", "accuracy_low", "accuracy_high"), values, strict=True)),
        "misses": int((said_no & is_yes).sum()),
        "yes": int(is_yes.sum()),
        "false_alarms": int((said_yes & ~is_yes).sum()),
        "no": int((~is_yes).sum()),
        "commoner": float(max(is_yes.mean(), 1 - is_yes.mean())),
    }
