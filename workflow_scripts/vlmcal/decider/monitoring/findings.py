"""What a decider's figures mean, in plain words and with the next step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from vlmcal.decider.log.dates import when
from vlmcal.decider.monitoring import measures
from vlmcal.decider.monitoring.figures import DeciderFigures, Measured, Promise
from vlmcal.decider.monitoring.measures import ACCURACY, FALSE_ALARM, MISS, Episode, Figure, ongoing
from vlmcal.decider.monitoring.reading import DAY, EXPIRED, GRACE_DAYS, OVERDUE, UNCLEAR, WAITING

ERROR, WARNING, UNKNOWN, GOOD, NOTE = LEVELS = ("error", "warning", "unknown", "good", "note")
KINDS = {ACCURACY: "accuracy", MISS: "misses", FALSE_ALARM: "false alarms"}
SILENT_DAYS = 7
LOOK = "Look for what changed: the camera, the light or the things photographed."


@dataclass
class Finding:
    level: str
    headline: str
    step: str  # what to do about it, if anything
    detail: str


def findings_of(own: DeciderFigures, now: float) -> list[Finding]:
    """The most pressing comes first."""
    if own.last is None:
        step = "Send photos to the server, and look again."
        return [Finding(UNKNOWN, "No decisions yet", step, "Nothing is known about any promise.")]
    found = [
        *(_of_promise(own, promise) for promise in own.promises),
        *_of_unpromised(own),
        *_of_unfamiliar(own),
        *_of_audits(own),
        *_of_cleared(own),
        *_of_left_out(own),
    ]
    if own.in_service and own.last < now - SILENT_DAYS * DAY:
        step = "Check that the server runs with --log, and that photos reach it."
        detail = "The figures say nothing about the time since then."
        found.append(Finding(WARNING, f"No decision since {when(own.last)}", step, detail))
    return sorted(found, key=lambda finding: LEVELS.index(finding.level))


def _of_promise(own: DeciderFigures, promise: Promise) -> Finding:
    measured, cause = own.measured(promise), promise.cause
    level = {measures.BROKEN: ERROR, measures.HOLDS: GOOD}.get(promise.status, WARNING)
    why = ""
    if breach := ongoing(promise.breaches):
        step = f"Have a person check the answers given since {when(breach.began)}. "
        step += _about_change(own)
        why = f"{_errors_since(breach)} The alarm clears once later audits keep the promise."
    elif cause == measures.ON_AVERAGE:
        step = (
            "Have a person check this decider's answers, and fit again with this log among the "
            "labels. If you have mended the cause, judge it afresh with --since."
        )
    elif rise := ongoing(measured.rises):
        step = f"{LOOK} Keep answering audits."
        why = f"Errors have risen, so earlier audits no longer vouch for it. {_errors_since(rise)}"
    elif cause == measures.CHANGED:
        step = _about_change(own)
        why = "Another alarm shows a change, and the audits since then do not yet show this."
    elif cause == measures.SHOWN:
        step = "Keep answering the review queue."
    elif own.audit_share == 0:
        step, why = "Restart the server with an --audit-share above 0.", "Audits are switched off."
    elif cause == measures.GAPS:
        step, why = _about_missing(own), "Too many audits have no answer to vouch for it."
    elif cause == measures.STALE:
        step = _about_more(own)
        why = (
            "The audits that kept it are too old, or from before a pause. It takes at least "
            f"{measures.FRESH_AUDITS} from the last {measures.FRESH_DAYS} days of decisions, and "
            "enough since any pause to show it again."
        )
    elif cause == measures.SHORT:
        step, why = _about_more(own), "The audits fall short of it, though that could be chance."
    else:
        level, step = UNKNOWN, _about_more(own)
        if promise.more_audits:
            pace = (
                "At this rate of errors" if measured.errors + measured.missing else "With no error"
            )
            why = f"{pace}, it takes about {promise.more_audits:,} more {_unit(measured)}."
    side = "at least" if promise.kind == ACCURACY else "at most"
    headline = f"{name_of(own, measured)} {side} {promise.value * 100:g}%: {promise.status}"
    return Finding(level, headline, step, f"{why} {_so_far(measured)}".strip())


def _about_change(own: DeciderFigures) -> str:
    """Of several alarms the latest gives the date, so that no audit from before it counts."""
    alarms = [m.rises for m in own.measures] + [p.breaches for p in own.promises]
    began = measures.last_change(own.unfamiliar_rises, *alarms)
    return (
        f"{LOOK} If the change is there to stay, fit again with this log among the labels, and "
        f"--since '{when(began)}'."
    )


def _about_more(own: DeciderFigures) -> str:
    if own.audits[WAITING] + own.audits[OVERDUE]:
        return "Answer the photos in the review queue."
    sooner = "" if own.audit_share == 1 else " A higher --audit-share brings audits sooner."
    return f"Keep answering the review queue.{sooner}"


def _about_missing(own: DeciderFigures) -> str:
    commonest = max((OVERDUE, UNCLEAR, EXPIRED), key=own.audits.__getitem__)
    return {
        OVERDUE: "Answer the review queue, or lower --audit-share to what staff can manage.",
        UNCLEAR: 'Ask staff to keep "can\'t tell" for photos that nobody could judge.',
        EXPIRED: "Answer audits before their photos expire. --since leaves a lapse out.",
    }[commonest]


def _of_unpromised(own: DeciderFigures) -> Iterator[Finding]:
    promised = [own.measured(promise) for promise in own.promises]
    for measured in own.measures:
        if (rise := ongoing(measured.rises)) and measured not in promised:
            change = "has fallen" if measured.kind == ACCURACY else "have risen"
            detail = f"{_errors_since(rise)} That is clearly more than in its earlier audits."
            yield Finding(WARNING, f"{name_of(own, measured)} {change}", _about_change(own), detail)
    bare = [task for task in own.tasks if all(p.task != task for p in own.promises)]
    if bare:
        scope = f" for {', '.join(map(repr, bare))}" if own.promises else ""
        yield Finding(
            UNKNOWN,
            f"This decider makes no promise{scope}",
            "To have one watched, fit with --target, --max-miss or --max-false-alarm.",
            "Its audits are compared only with its own earlier ones.",
        )


def _of_unfamiliar(own: DeciderFigures) -> Iterator[Finding]:
    if rise := ongoing(own.unfamiliar_rises):
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in own.unfamiliar_kinds.items())
        yield Finding(
            WARNING,
            "Many photos are unlike the labelled ones",
            _about_change(own),
            f"Since {when(rise.began)}, {rise.count:,} of {rise.total:,} photos "
            f"({percent(rise.count / rise.total)}) were unfamiliar, and went to a person. "
            f"Up to {measures.USUAL_UNFAMILIAR[1]:.0%} is ordinary. The reasons: {kinds}.",
        )


def _of_audits(own: DeciderFigures) -> Iterator[Finding]:
    if overdue := own.audits[OVERDUE]:
        yield Finding(
            WARNING,
            f"Overdue audits: {overdue:,}",
            "Answer the photos in the review queue.",
            f"They were passed over, or have waited more than {GRACE_DAYS} days.",
        )


def _of_cleared(own: DeciderFigures) -> Iterator[Finding]:
    watched = {"Unfamiliar photos": own.unfamiliar_rises}
    watched |= {name_of(own, measured): measured.rises for measured in own.measures}
    watched |= {name_of(own, own.measured(p)): p.breaches for p in own.promises if p.breaches}
    for name, episodes in watched.items():
        if episodes and (cleared := episodes[-1].cleared) is not None:
            others = f" Earlier alarms: {len(episodes) - 1:,}." if len(episodes) > 1 else ""
            detail = f"It concerns the decisions from {when(episodes[-1].began)} on.{others}"
            yield Finding(NOTE, f"{name}: an alarm cleared on {when(cleared)}", "", detail)


def _of_left_out(own: DeciderFigures) -> Iterator[Finding]:
    uncovered = "No promise covers them, and the audited figures leave them out."
    counts = [
        ("Decisions at a caller's own threshold", own.own_threshold, uncovered),
        ("Decisions with audits switched off", own.audits_off, "The audits say nothing of them."),
        ("Audits that repeat an earlier photo", own.repeats, "Each photo counts once."),
        ("Audits of photos that it was fitted on", own.fitted_on, "They are left out."),
    ]
    for task, count in own.skipped_yes.items():
        detail = "The chain's first task wrongly said no. They count as its errors alone."
        counts.append((f"True yeses on which {task!r} was skipped", count, detail))
    for task, count in own.does_not_apply.items():
        detail = "A person said no to the chain's first task. They count for that task alone."
        counts.append((f"Audits to which {task!r} does not apply", count, detail))
    for name, count, detail in counts:
        if count:
            yield Finding(NOTE, f"{name}: {count:,}", "", detail)


def _errors_since(episode: Episode) -> str:
    return (
        f"Since {when(episode.began)}, {episode.count:,} of {episode.total:,} audits "
        f"({percent(episode.count / episode.total)}) were errors."
    )


def _so_far(measured: Measured) -> str:
    text = f"So far there are no answered {_unit(measured)}."
    if measured.audited:
        text = f"Overall: {with_bounds(measured)} in {measured.audited:,} {_unit(measured)}."
    if measured.deferred:
        text += f" The decider left {measured.deferred:,} of those undecided, which is no error."
    if measured.missing:
        text += f" The bounds allow for {measured.missing:,} without an answer being errors."
    return text


def _unit(measured: Measured) -> str:
    return {
        ACCURACY: "audits of decided photos",
        MISS: "audits of true yeses",
        FALSE_ALARM: "audits of true noes",
    }[measured.kind]


def name_of(own: DeciderFigures, measured: Measured) -> str:
    """Such as "Misses", or with several tasks or with classes "Misses of 'damaged'"."""
    has_classes = len(own.measures) > len(KINDS) * len(own.tasks)
    of = measured.answer if has_classes else measured.task if len(own.tasks) > 1 else None
    return KINDS[measured.kind].capitalize() + ("" if of is None else f" of {of!r}")


def with_bounds(figure: Figure) -> str:
    """The bounds are rounded outwards, so that none seems to reach a promise that it misses."""
    if figure.share is None:
        return "no audits"
    low, high = math.floor(figure.low * 1000) / 10, math.ceil(figure.high * 1000) / 10
    return f"{percent(figure.share)} ({low:g} to {high:g})"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return f"{min(max(share, 0.001), 0.999):.1%}" if 0 < share < 1 else f"{share:.0%}"
