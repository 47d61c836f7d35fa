"""What held-out photos let a decider promise: an accuracy, and limits on each kind of error."""

from typing import Any, NamedTuple

from scipy.special import expit
from scipy.stats import hypergeom

from vlmcal.calibration.certification import certified_miss_threshold, certified_thresholds
from vlmcal.decider.fit_options import FitOptions
from vlmcal.stats.arrays import Floats, Mask
from vlmcal.stats.decisions import Decisions

USUAL_THRESHOLD = 0.9
CHANCE_LEVEL = 0.05  # of the test that a decider finds the rarer answer
ROUNDING = 1e-9  # a confidence is rounded, and P(yes) is not
# Why a target was not certified.
UNSUPPORTED, NO_SKILL, BEYOND_LIMITS = "unsupported", "no skill", "beyond limits"


class Cuts(NamedTuple):
    """A threshold on P(yes) for each answer. A photo between them, or on one, goes to a person."""

    no_below: float
    yes_above: float

    def answers(self, p_yes: Floats) -> tuple[Mask, Mask]:
        """Which photos get a yes, and which a no."""
        return p_yes > self.yes_above, p_yes < self.no_below


def answers_at(decisions: Decisions, threshold: float) -> tuple[Mask, Mask]:
    """Which photos get a yes, and which a no, under one threshold on the confidence."""
    decided, leans_to_yes = decisions.confidence >= threshold, decisions.logit >= 0
    return decided & leans_to_yes, decided & ~leans_to_yes


def certify(held_out: Decisions, options: FitOptions, yes_share: float) -> dict[str, Any]:
    """The promises, as `decider.json` holds them. `yes_share` is that of the fitting photos.

    A decider that keeps a target has one threshold, which keeps the limits too. Otherwise one
    that was given limits has its `cuts`.
    """
    p_yes, label, delta = expit(held_out.logit), held_out.label, options.delta_of_each
    found: dict[str, Any] = {"certified_threshold": None, "held_out_yes": int(label.sum())}
    no_below = yes_above = None
    # Where a limit cannot be certified, its answer is never given.
    if options.max_miss:
        no_below = certified_miss_threshold(p_yes, label, options.max_miss, delta) or 0.0
    if options.max_false_alarm:
        p_no = expit(-held_out.logit)
        mirrored = certified_miss_threshold(p_no, 1 - label, options.max_false_alarm, delta)
        yes_above = 1.0 if mirrored is None else float(p_yes[p_no == mirrored].max())
    if options.target:
        floor = max(0 if no_below is None else 1 - no_below, yes_above or 0)
        found |= _certify_target(held_out, options.target, delta, floor, yes_share < 0.5)
    if options.has_limits and found["certified_threshold"] is None:
        found["cuts"] = _cuts_within(no_below, yes_above, yes_share)._asdict()
    return found


def _certify_target(
    held_out: Decisions, target: float, delta: float, floor: float, yes_is_rarer: bool
) -> dict[str, Any]:
    """All the thresholds that pass hold at once, so any that lies above `floor` may be taken."""
    passed = certified_thresholds(held_out.correct, held_out.confidence, target, delta)
    allowed = [threshold for threshold in passed if threshold > floor + ROUNDING]
    if not allowed:
        return {"refusal": BEYOND_LIMITS if passed else UNSUPPORTED}
    said_yes, said_no = answers_at(held_out, allowed[-1])
    said_rarer, is_rarer = (said_yes if yes_is_rarer else said_no), held_out.label == yes_is_rarer
    hits, photos, guesses = (
        int(own.sum()) for own in (said_rarer & is_rarer, is_rarer, said_rarer)
    )
    # Fisher's exact test: the chance of so many hits, were the guesses placed at random.
    if hypergeom.sf(hits - 1, len(is_rarer), photos, guesses) <= CHANCE_LEVEL:
        return {"certified_threshold": allowed[-1]}
    rarer = {"answer": "yes" if yes_is_rarer else "no", "photos": photos, "found": hits}
    return {"refusal": NO_SKILL, "rarer": rarer}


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
