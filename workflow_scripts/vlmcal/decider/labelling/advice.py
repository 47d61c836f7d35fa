"""What the page says under the photo: where the labels stand, and what to do next."""

import math
from collections import Counter

from vlmcal.calibration.certification import answers_needed
from vlmcal.data.cells import CANNOT_TELL
from vlmcal.decider.fit_options import usual_holdout
from vlmcal.decider.labelling import standing as measured
from vlmcal.decider.labelling.question import Question
from vlmcal.decider.labelling.session import AHEAD, Labelled, Session
from vlmcal.decider.labelling.standing import Standing
from vlmcal.paths import for_shell

DELTA = 0.1  # the default of fit
MOST_OWED = 0.1  # of the random labels, beyond which they no longer stand for the folder


def quality(standing: Standing | None, question: Question) -> str:
    if standing is None:
        needs = f"{measured.FEWEST_OF_EACH} random yeses and {measured.FEWEST_OF_EACH} random noes"
        if question.classes:
            needs = f"{measured.FEWEST_IN_ALL} random photos, of more than one class"
        return f"Too early to say. It takes at least {needs}, once the encoder has read them."
    value, low, high = standing.quality
    ends = f"95% interval {math.floor(low * 100)}% to {math.ceil(high * 100)}%"
    basis = f"{ends}, on {standing.photos} random photos"
    if question.classes:
        return (
            f"It gets {value:.0%} of photos right ({basis}). Always giving the commonest class "
            f"gets {standing.baseline:.0%}."
        )
    return f"It ranks a yes above a no in {value:.0%} of pairs ({basis}). Guessing gets 50%."


def trend(standing: Standing | None) -> str:
    if standing is None or standing.gain is None:
        return "Too early to say."
    if standing.trend == measured.UNKNOWN:
        return "Not clear: the random photos are too few to show a gain, or to rule one out."
    value, low, high = (round(100 * own, 1) + 0 for own in standing.gain)
    verdict = "Yes, so far." if standing.trend == measured.HELPS else "Little, lately."
    return (
        f"{verdict} The later half of the labels changed that figure by {value:+.1f} points "
        f"({low:+.1f} to {high:+.1f})."
    )


def guarantee(labels: list[Labelled], question: Question, share: float, left: int) -> str:
    """It holds out about as many photos as `fit` usually would, and only random ones can be."""
    told = [own for own in labels if own.answer != CANNOT_TELL]
    counts = Counter(own.answer for own in told if own.is_random)
    share = max(share, counts.total() / max(len(told), 1) if len(told) > 20 or not left else 0)
    holdout = usual_holdout(share)
    needed, strict = (math.ceil(answers_needed(own, DELTA) / holdout) for own in (0.9, 0.95))
    if question.classes:
        return (
            f"You have {counts.total()} random labels. Certifying 90% accuracy (--target 0.9 "
            f"--holdout {holdout:g}) takes about {needed} if none is decided wrongly, and more if "
            f"some are. For 95% it takes {strict}."
        )
    return (
        f"Your random labels: {counts['yes']} yes, {counts['no']} no. Certifying at most 10% "
        f"misses (--max-miss 0.1 --holdout {holdout:g}) takes about {needed} random yeses, and 5% "
        f"takes {strict}. A limit on false alarms takes as many noes."
    ) + _outlook(counts, needed, share, left)


def _outlook(counts: Counter[str], needed: int, share: float, left: int) -> str:
    if counts["yes"] >= needed:
        return " You have about enough for the first: add those flags to the command below."
    if not measured.FEWEST_OF_EACH <= counts["yes"] < needed or not left or not share:
        return ""
    more = (needed - counts["yes"]) * counts.total() / counts["yes"] / share
    if more > left:
        return " At this rate the random photos run out first, but a whole folder counts as random."
    return f" At this rate, {needed} yeses are about {math.ceil(more / 10) * 10} labels away."


def warnings(session: Session, labels: list[Labelled], fault: str | None) -> list[str]:
    found = session.matched.notes(session.pool)
    if (owed := session.owed()) > max(AHEAD, MOST_OWED * sum(own.is_random for own in labels)):
        found.append(
            f"The random labels lack {owed} photos to stand for the whole folder, which has gained "
            "photos or has another seed. Until then, estimates and guarantees lean towards the "
            "photos that were there before."
        )
    waiting = sum(session.order.is_reserved(own.name) and not own.is_random for own in labels)
    if waiting > 2 * AHEAD:
        found.append(
            f"{waiting} labels will count as random once an earlier random photo has its answer. "
            "Another tab may hold that photo, and gives it back after a minute of rest."
        )
    if fault:
        found.append(f"Photos are not ranked or measured, but labels are saved. The cause: {fault}")
    return found


def fit_command(session: Session, encoder: str | None) -> str:
    table, question = session.table, session.table.question
    path = f"./{table.path}" if str(table.path).startswith("-") else table.path
    words = ["vlmcal", "fit", path, "--question", question.text]
    words += ["--classes"] if question.classes else []
    words += ["--encoder", encoder] if encoder else []
    is_broken = any(own.name in session.pool.unreadable for own in session.labels())
    words += ["--skip-unreadable"] if session.matched.lost or is_broken else []
    return " ".join(for_shell(word) for word in words)
