"""What held-out photos let a decider promise: an accuracy, and limits on each kind of error."""

from typing import Any

import numpy as np
from scipy.stats import hypergeom

from vlmcal.calibration.certification import certified_miss_threshold, certified_thresholds
from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.promises import USUAL_THRESHOLD, Cuts
from vlmcal.decider.trial import YES, Trial, likeliest
from vlmcal.stats.arrays import Floats

CHANCE_LEVEL = 0.05  # of the test that a decider finds a rarer answer
ROUNDING = 1e-9  # a confidence is rounded, and P(yes) is not
# Why a target was not certified.
UNSUPPORTED, NO_SKILL, BEYOND_LIMITS = "unsupported", "no skill", "beyond limits"


def certify(held_out: Trial, options: FitOptions, shares: Floats) -> dict[str, Any]:
    """The promises, as `decider.json` holds them. `shares` has each answer's among those fitted on.

    A decider that keeps a target has one threshold, which keeps the limits too. Otherwise one
    that was given limits has its `cuts`.
    """
    label, delta = held_out.label, options.delta_of_each
    found: dict[str, Any] = {"certified_threshold": None, "limits": [], "delta_of_each": delta}
    found["held_out_counts"] = held_out.counts.tolist()
    no_below = yes_above = None
    # An unfamiliar photo gets no answer, so it counts as one that no threshold gets wrong.
    # Where a limit cannot be certified, its answer is never given.
    if options.max_miss:
        p_yes = np.where(held_out.familiar, held_out.probabilities[:, YES], 1)
        cut = certified_miss_threshold(p_yes, label, options.max_miss, delta)
        no_below = cut or 0.0
        found["limits"] += [] if cut is None else ["max_miss"]
    if options.max_false_alarm:
        p_no, p_yes = np.where(held_out.familiar[:, None], held_out.probabilities, [1, 0]).T
        cut = certified_miss_threshold(p_no, 1 - label, options.max_false_alarm, delta)
        yes_above = 1.0 if cut is None else float(p_yes[p_no == cut].max())
        found["limits"] += [] if cut is None else ["max_false_alarm"]
    if options.target:
        floor = max(0 if no_below is None else 1 - no_below, yes_above or 0)
        found |= _certify_target(held_out, options.target, delta, floor, int(shares.argmax()))
    if options.has_limits and found["certified_threshold"] is None:
        found["cuts"] = _cuts_within(no_below, yes_above, float(shares[YES]))._asdict()
    return found


def _certify_target(
    held_out: Trial, target: float, delta: float, floor: float, commonest: int
) -> dict[str, Any]:
    """All the thresholds that pass hold at once, so any that lies above `floor` may be taken."""
    kept, passed = held_out.familiar, []
    if kept.any():
        answer, confidence = likeliest(held_out.logit[kept])
        passed = certified_thresholds(answer == held_out.label[kept], confidence, target, delta)
    allowed = [threshold for threshold in passed if threshold > floor + ROUNDING]
    if not allowed:
        return {"refusal": BEYOND_LIMITS if passed else UNSUPPORTED}
    matrix = np.array(held_out.confusion(held_out.answers_at(allowed[-1])))
    for rarer in sorted({*range(len(matrix))} - {commonest}):
        hits, photos, guesses = matrix[rarer, rarer], matrix[rarer].sum(), matrix[:, rarer].sum()
        # Fisher's exact test: the chance of so many hits, were the guesses placed at random.
        if hypergeom.sf(hits - 1, matrix.sum(), photos, guesses) > CHANCE_LEVEL:
            missed = {"answer": rarer, "photos": int(photos), "found": int(hits)}
            return {"refusal": NO_SKILL, "rarer": missed}
    return {"certified_threshold": allowed[-1]}


def _cuts_within(no_below: float | None, yes_above: float | None, yes_share: float) -> Cuts:
    """Lowering the first cut, or raising the second, keeps its promise.

    A limit that leaves room is not spent on an answer that the photo speaks against: one that is
    both the less likely, and less likely than for the average photo.
    """
    if no_below is not None:
        no_below = min(no_below, max(0.5, yes_share))
    if yes_above is not None:
        yes_above = max(yes_above, min(0.5, yes_share))
    if yes_above is None:
        assert no_below is not None
        return Cuts(no_below, max(USUAL_THRESHOLD, no_below))
    if no_below is None:
        return Cuts(min(round(1 - USUAL_THRESHOLD, 12), yes_above), yes_above)
    if yes_above < no_below:  # any cut between them keeps both, and 0.5 makes the fewest errors
        no_below = yes_above = min(max(0.5, yes_above), no_below)
    return Cuts(no_below, yes_above)
