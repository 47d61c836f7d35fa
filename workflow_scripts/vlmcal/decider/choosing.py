"""Choose a task's scorer among the candidates, and say what to expect of it."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from vlmcal.calibration.head_fitting import FOLDS
from vlmcal.calibration.readout import Platt
from vlmcal.data.folds import assign_folds
from vlmcal.decider.candidates import COSTS, Candidates, Examples
from vlmcal.decider.certifying import certify
from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.promises import USUAL_THRESHOLD, Cuts
from vlmcal.decider.scorers import Scorer, parts_read, score
from vlmcal.decider.trial import DEFERRED, YES, Trial, brier_scores
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Floats, Mask
from vlmcal.stats.groups import effective_groups, number_groups

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def choose(
    examples: Examples,
    candidates: Candidates,
    options: FitOptions,
    sides: tuple[Mask, Mask],
    fair: Mask,
    familiar: Mask,
) -> tuple[Scorer, dict[str, Any]]:
    """The scorer, and its entry in `decider.json`. Only `fair` photos count in an estimate."""
    fitting, held_out = map(np.flatnonzero, sides)
    own = examples.take(fitting)
    crossed, whole = cross_validate(own, candidates)
    method = cheapest_good(crossed, own)
    scorer = candidates.fit(own)[method].scorer
    platt = scorer if isinstance(scorer, Platt) else scorer.each[0].platt
    counted = fair[fitting]

    def trial_of(logit: Floats) -> Trial:
        rows = fitting[counted]
        return Trial(examples.label[rows], logit[counted], familiar[rows], own.groups[counted])

    counts = np.bincount(own.label.astype(np.int64))
    found: dict[str, Any] = {
        "method": method,
        "reads": parts_read(scorer),
        "photos": len(fitting),
        **({"counts": counts.tolist()} if own.classes else {"yes": int(counts[YES])}),
        "groups": len({*own.groups}),
        "picked": int((~counted).sum()),
        "warning": platt and platt.warning,
        "compared": {},
        "cross_validated": [],
        "held_out_photos": len(held_out),
        "held_out": [],
        "certified_threshold": None,
    }
    trials = {}
    if (expected := trial_of(whole)).counts.all():
        trials["cross_validated"], counts = expected, expected.counts
        found["scores"] = expected.scores()
        found["compared"] = {name: trial_of(logit).scores() for name, logit in crossed.items()}
        found["cross_validated"] = expected.expectations(THRESHOLDS)
        if found["groups"] < len({*own.copies}):
            found["ungrouped"] = trial_of(cross_validate(own.ungrouped(), candidates)[1]).scores()
    if len(held_out):
        kept = examples.take(held_out)
        tested = Trial(kept.label, score(scorer, kept.readings), familiar[held_out], kept.groups)
        trials["held_out"] = tested
        found |= {"held_out_scores": tested.scores()} if tested.counts.all() else {}
        if options.promises:
            found |= certify(tested, options, counts / counts.sum())
        if cuts := found.get("cuts"):
            answers = Cuts(**cuts).answers(tested.probabilities[:, YES])
            found["at_cuts"] = tested.outcome(np.where(tested.familiar, answers, DEFERRED))
        thresholds = filter(None, [*THRESHOLDS, found["certified_threshold"]])
        found["held_out"] = tested.expectations(sorted({*thresholds}))
    if own.classes:
        default = found["certified_threshold"] or USUAL_THRESHOLD
        found["confusion"] = {n: t.confusion(t.answers_at(default)) for n, t in trials.items()}
    return scorer, found


def cross_validate(examples: Examples, candidates: Candidates) -> tuple[dict[str, Floats], Floats]:
    """Each candidate's logits out of fold, and those of whichever was chosen within each fold.

    The best of several candidates looks better than it is. The choice within a fold has not seen
    the photos that it is scored on, so the second result is free of that.
    """
    count, groups = len(examples.label), [*examples.groups]
    shape = (count, examples.classes) if examples.classes else (count,)
    crossed, whole = {method: np.empty(shape) for method in candidates.methods}, np.empty(shape)
    fold = assign_folds(groups, min(FOLDS, len({*groups})), candidates.seed, examples.label)
    for number in np.unique(fold):
        seen, unseen = examples.take(fold != number), fold == number
        if {*seen.label} != {*examples.label}:
            raise InputError(
                "all the groups that hold one of the answers fell into one fold, which leaves "
                "nothing to learn it from. Label photos of further groups, or try another --seed."
            )
        fitted = candidates.fit(seen)
        for method, candidate in fitted.items():
            crossed[method][unseen] = score(candidate.scorer, examples.readings.take(unseen))
        chosen = cheapest_good({method: own.logit for method, own in fitted.items()}, seen)
        whole[unseen] = crossed[chosen][unseen]
    return crossed, whole


def cheapest_good(logits: dict[str, Floats], examples: Examples) -> str:
    """The cheapest candidate whose Brier score is not clearly worse than the best one's."""
    losses = {method: brier_scores(logit, examples.label) for method, logit in logits.items()}
    best = min(losses.values(), key=np.mean)
    good = [m for m, loss in losses.items() if not _is_clearly_above_zero(loss - best, examples)]
    return min(good, key=lambda method: (COSTS[method], losses[method].mean()))


def _is_clearly_above_zero(differences: Floats, examples: Examples) -> bool:
    """Whether the 95% interval of their mean, with the groups as its units, lies above 0."""
    group = number_groups(examples.groups)
    if (groups := effective_groups(group)) < 2:
        return False
    residuals = np.bincount(group, differences - differences.mean())
    error = np.sqrt(residuals @ residuals * groups / (groups - 1)) / len(differences)
    return bool(differences.mean() > stdtrit(groups - 1, 0.975) * error)
