"""A task's accuracy, misses and false alarms in its audits: bounds, alarms and the verdict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from vlmcal.decider.monitoring.reading import DAY, MISSING, WAITING
from vlmcal.stats.arrays import Mask
from vlmcal.stats.sequential import Alarm, Detector, earlier_share, highest_share, lowest_share

ACCURACY, MISS, FALSE_ALARM = "accuracy", "miss", "false_alarm"
HOLDS, BROKEN, UNPROVEN = "holds", "broken", "not enough audits yet"
# Why a promise has its status.
SHOWN, ON_AVERAGE, LATELY = "shown", "on average", "lately"
RISEN, CHANGED, STALE = "errors rose", "another alarm", "stale audits"
GAPS, SHORT, FEW = "missing audits", "falls short", "few audits"
ERRORS = Detector(rises=(1.3, 2, 4, 16), patience=100_000)
# A million photos would make any excess over 5% significant, so this looks only for large ones.
UNFAMILIAR = Detector(rises=(3, 10), patience=1e9)
USUAL_UNFAMILIAR = (0.03, 0.05)  # the guard is built to flag at most 5% of ordinary photos
FRESH_DAYS, FRESH_AUDITS = 30, 20
MOST_AUDITS_FORECAST = 1_000_000


@dataclass
class Figure:
    """`share` and its bounds are of right answers for an accuracy, and otherwise of errors."""

    audited: int
    errors: int
    missing: int  # audits without an answer, any of which could be an error
    deferred: int  # of the audited: those that the decider did not answer, which are no errors
    share: float | None
    low: float
    high: float


@dataclass
class Episode:
    """An alarm's times, and how many of the photos from its beginning to its end set it off."""

    began: float
    raised: float
    cleared: float | None
    count: int
    total: int


class Recency(NamedTuple):
    """What could keep a task's earlier audits from speaking of today. A time of 0 means never."""

    fresh_audits: int
    resumed: float  # when audits went on after a pause
    changed: float  # when a change began that an alarm still shows


class Measure(NamedTuple):
    """For misses and false alarms, `answer` is the one that is missed or wrongly given."""

    task: str
    kind: str
    answer: str | None

    def outcomes(self, audits: pl.DataFrame) -> pl.DataFrame:
        """The audits that count for this measure, and the unanswered ones that could be errors."""
        said, truth = pl.col("said"), pl.col("truth")
        decided = ~said.is_in(["abstain", "skipped"])
        if self.kind == ACCURACY:
            counts, could_be_wrong = decided & truth.is_not_null(), decided
        elif self.kind == MISS:
            counts, could_be_wrong = truth == self.answer, decided & (said != self.answer)
        else:
            counts, could_be_wrong = truth != self.answer, said == self.answer
        return (
            audits.filter(task=self.task)
            .with_columns(
                decided=decided,
                counted=counts.fill_null(False),
                wrong=(counts & could_be_wrong & (said != truth)).fill_null(False),
                missing=could_be_wrong & pl.col("state").is_in(MISSING),
                waiting=could_be_wrong & (pl.col("state") == WAITING),
            )
            .filter(pl.any_horizontal("counted", "missing", "waiting"))
        )

    def figure(self, outcomes: pl.DataFrame, delta: float) -> Figure:
        share, low, high = error_bounds(outcomes, delta)
        if self.kind == ACCURACY:
            share, low, high = None if share is None else 1 - share, 1 - high, 1 - low
        audited, errors, missing = _tally(outcomes)
        deferred = len(outcomes.filter("counted", ~pl.col("decided")))
        return Figure(audited, errors, missing, deferred, share, low, high)

    def recency(self, decisions: pl.DataFrame, audits: pl.DataFrame, changed: float) -> Recency:
        """A rare answer can be absent for a month, so any answered audit keeps a limit fresh."""
        answered = audits.filter(task=self.task).drop_nulls("truth")
        times = (self.outcomes(answered) if self.kind == ACCURACY else answered)["time"]
        last = max(decisions["time"].tail(1), default=0)
        pauses = [
            *times.filter(times.diff() > FRESH_DAYS * DAY),
            *decisions.filter(audit_share=0)["time"].tail(1),
        ]
        return Recency(
            int((times > last - FRESH_DAYS * DAY).sum()), max(pauses, default=0), changed
        )


def error_bounds(outcomes: pl.DataFrame, delta: float) -> tuple[float | None, float, float]:
    """The share of errors, and its bounds. The high one counts each missing audit as an error.

    Each audit share has its own bounds, which are averaged by the decisions that they stand for.
    Pooled, a week of auditing everything would outweigh a year of auditing little.
    """
    rows = []
    for order, part in enumerate(outcomes.partition_by("audit_share")):
        audited, errors, missing = _tally(part)
        own_delta, each = delta / 2**order, 1 / part["audit_share"][0]
        low = lowest_share(errors, audited, own_delta)[0]
        high = _highest_despite_waiting(part, errors + missing, own_delta)
        rows.append([errors * each, audited * each, (audited + missing) * each, low, high])
    errors, audited, weights, lows, highs = np.reshape(rows, (-1, 5)).T
    if not audited.any():
        return None, 0, 1
    low, high = np.average([lows, highs], axis=1, weights=weights)
    return float(errors.sum() / audited.sum()), float(low), float(high)


def _tally(outcomes: pl.DataFrame) -> list[int]:
    return [int(outcomes[column].sum()) for column in ("counted", "wrong", "missing")]


def _highest_despite_waiting(part: pl.DataFrame, faults: int, delta: float) -> float:
    """A right answer counts only if the audits that wait before it are counted as errors.

    So answering the easy photos first gains nothing, and a queue at the end costs nothing. The
    bounds hold at every place at once, so the best place to stop may be taken.
    """
    waiting, right = part["waiting"].to_numpy(), (part["counted"] & ~part["wrong"]).to_numpy()
    rights, passed = np.unique(np.append(np.cumsum(right)[waiting], right.sum()), return_index=True)
    return float(highest_share(faults + passed, faults + passed + rights, delta).min())


def breaches(outcomes: pl.DataFrame, limit: float) -> list[Episode]:
    """When the answered audits showed more errors than the promise allows."""
    answered = outcomes.filter("counted")
    wrong = answered["wrong"].to_numpy()
    return _episodes(ERRORS.alarms(wrong, limit, limit), wrong, answered["time"])


def rises(
    outcomes: pl.DataFrame, limit: float | None, *, of_missing: bool = False
) -> list[Episode]:
    """When errors rose above the decider's own earlier ones. Under half of a limit, none matter."""
    rows = outcomes.filter(~pl.col("waiting") if of_missing else "counted")
    faults = (rows["wrong"] | rows["missing"]).to_numpy()
    usual = earlier_share(faults)
    usual = usual if limit is None else usual.clip(limit / 2, limit)
    return _episodes(ERRORS.alarms(faults, usual, limit), faults, rows["time"])


def unfamiliar_rises(decisions: pl.DataFrame) -> list[Episode]:
    flagged = decisions["unfamiliar"].is_not_null().to_numpy()
    alarms = UNFAMILIAR.alarms(flagged, earlier_share(flagged).clip(*USUAL_UNFAMILIAR))
    return _episodes(alarms, flagged, decisions["time"])


def _episodes(alarms: list[Alarm], events: Mask, times: pl.Series) -> list[Episode]:
    episodes = []
    for began, raised, cleared in alarms:
        during, end = events[began:cleared], None if cleared is None else times[cleared]
        episodes.append(Episode(times[began], times[raised], end, int(during.sum()), len(during)))
    return episodes


def ongoing(episodes: list[Episode]) -> Episode | None:
    return episodes[-1] if episodes and episodes[-1].cleared is None else None


def last_change(*watched: list[Episode]) -> float:
    """When the latest change began whose alarm has not cleared, or else 0."""
    return max((found.began for found in map(ongoing, watched) if found), default=0)


class Verdict(NamedTuple):
    """`more_audits` would show that the promise holds, were errors to go on at their rate."""

    status: str
    cause: str
    more_audits: int | None = None


def judge(outcomes: pl.DataFrame, limit: float, delta: float, recency: Recency) -> Verdict:
    """Only the bounds can show that a promise holds. Any doubt about today takes that back."""

    def is_shown_since(time: float) -> bool:
        return error_bounds(outcomes.filter(pl.col("time") >= time), delta)[2] <= limit

    share, low, high = error_bounds(outcomes, delta)
    if ongoing(breaches(outcomes, limit)):
        return Verdict(BROKEN, LATELY)
    if low > limit:
        return Verdict(BROKEN, ON_AVERAGE)
    if ongoing(rises(outcomes, limit)):
        return Verdict(UNPROVEN, RISEN)
    if ongoing(rises(outcomes, limit, of_missing=True)) and outcomes["missing"].any():
        return Verdict(UNPROVEN, GAPS)
    if high <= limit:
        if recency.fresh_audits < FRESH_AUDITS or not is_shown_since(recency.resumed):
            return Verdict(UNPROVEN, STALE)
        return (
            Verdict(HOLDS, SHOWN) if is_shown_since(recency.changed) else Verdict(UNPROVEN, CHANGED)
        )
    if share is not None and share >= limit:
        return Verdict(UNPROVEN, SHORT)
    audited, errors, missing = _tally(outcomes)
    if missing and errors + missing >= limit * (audited + missing):
        return Verdict(UNPROVEN, GAPS)
    return Verdict(UNPROVEN, FEW, _more_audits(errors + missing, audited + missing, limit, delta))


def _more_audits(faults: int, total: int, limit: float, delta: float) -> int | None:
    """None where the plain count is not what holds the promise back, as with a new audit share."""
    more = np.unique(np.geomspace(1, MOST_AUDITS_FORECAST, 400).astype(int)) - 1
    totals = total + more
    enough = highest_share(totals * faults / max(total, 1), totals, delta) <= limit
    return int(more[enough.argmax()]) or None
