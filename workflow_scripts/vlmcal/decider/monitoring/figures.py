"""One decider's figures, in all and over time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from vlmcal.decider.monitoring import measures
from vlmcal.decider.monitoring.measures import ACCURACY, FALSE_ALARM, MISS, Episode, Figure, Measure
from vlmcal.decider.monitoring.reading import ANSWERED, DAY, STATES, Service

USUAL_DELTA = 0.1  # for a decider that has none
LONGEST_SPANS = {"hour": 1, "day": 31, "week": 182}  # in days. A longer one is shown by month
QUARTER_HOUR = 900  # of which every time zone's offset is a multiple


@dataclass
class Volume:
    """Counts of decisions, and in `audits` of the audited photos in each state."""

    decisions: int
    deferred: int
    unfamiliar: int
    own_threshold: int
    audits_off: int
    audits: dict[str, int]


@dataclass
class Period(Volume):
    start: str


@dataclass
class Measured(Figure):
    """`periods` matches the decider's. With classes, only the accuracy has them."""

    task: str
    kind: str
    answer: str | None
    periods: list[Figure]
    rises: list[Episode]


@dataclass
class Promise:
    task: str
    kind: str
    value: float
    status: str
    cause: str
    more_audits: int | None
    breaches: list[Episode]


@dataclass
class DeciderFigures(Volume):
    """`delta` is each promise's part of the decider's. `audit_share` is the last decision's.

    While unfamiliar photos raise an alarm, `unfamiliar_kinds` counts them from its beginning.
    """

    id: str
    in_service: bool
    first: float | None
    last: float | None
    tasks: list[str]
    delta: float
    audit_share: float | None
    repeats: int
    fitted_on: int
    skipped_yes: dict[str, int]
    does_not_apply: dict[str, int]
    unfamiliar_kinds: dict[str, int]
    unfamiliar_rises: list[Episode]
    promises: list[Promise]
    measures: list[Measured]
    unit: str
    periods: list[Period]

    def measured(self, promise: Promise) -> Measured:
        return next(m for m in self.measures if (m.task, m.kind) == (promise.task, promise.kind))


def figures_of(service: Service) -> DeciderFigures:
    about, in_service, decisions, audits, fitted_on = service
    first, last = (decisions["time"][at] if len(decisions) else None for at in (0, -1))
    span = (last - first) / DAY if first is not None and last is not None else 0
    unit = next((unit for unit, days in LONGEST_SPANS.items() if span <= days), "month")
    starts = _period_starts(decisions, unit)
    decisions, audits = (_with_period(frame, starts) for frame in (decisions, audits))
    periods = [
        Period(**vars(_volume(part, audits.filter(period=start))), start=start)
        for (start,), part in decisions.group_by("period", maintain_order=True)
    ]

    delta = (about["delta"] or USUAL_DELTA) / max(1, len(about["promises"]))
    limits = {(own["task"], own["kind"]): _limit(own) for own in about["promises"]}
    measured = []
    for measure in _measures(about["tasks"], about["answers"]):
        outcomes = measure.outcomes(audits)
        shown = periods if measure.kind == ACCURACY or _is_yes_or_no(about["answers"]) else []
        measured.append(
            Measured(
                **vars(measure.figure(outcomes, delta)),
                **measure._asdict(),
                periods=[measure.figure(outcomes.filter(period=p.start), delta) for p in shown],
                rises=measures.rises(outcomes, limits.get(measure[:2])),
            )
        )

    unfamiliar = measures.unfamiliar_rises(decisions)
    flagged = decisions.filter(pl.col("time") >= measures.last_change(unfamiliar))["unfamiliar"]
    promises = []
    for own in about["promises"]:
        measure, limit = Measure(own["task"], own["kind"], "yes"), _limit(own)
        outcomes = measure.outcomes(audits)
        alarms = [other.rises for other in measured if other.task == measure.task]
        recency = measure.recency(decisions, audits, measures.last_change(unfamiliar, *alarms))
        verdict = measures.judge(outcomes, limit, delta, recency)._asdict()
        promises.append(Promise(**own, **verdict, breaches=measures.breaches(outcomes, limit)))

    return DeciderFigures(
        **vars(_volume(decisions, audits)),
        id=about["id"],
        in_service=in_service,
        first=first,
        last=last,
        tasks=about["tasks"],
        delta=delta,
        audit_share=decisions["audit_share"][-1] if len(decisions) else None,
        repeats=int(audits.filter(task=about["tasks"][0])["repeats"].sum()),
        fitted_on=fitted_on,
        skipped_yes=_counts(audits.filter(said="skipped", truth="yes")["task"]),
        does_not_apply=_counts(audits.filter(pl.col("truth").is_null(), state=ANSWERED)["task"]),
        unfamiliar_kinds=_counts(flagged.drop_nulls()),
        unfamiliar_rises=unfamiliar,
        promises=promises,
        measures=measured,
        unit=unit,
        periods=periods,
    )


def _limit(promise: dict[str, Any]) -> float:
    """The share of errors that a promise allows."""
    return float(1 - promise["value"] if promise["kind"] == ACCURACY else promise["value"])


def _is_yes_or_no(answers: list[str]) -> bool:
    return sorted(answers) == ["no", "yes"]


def _measures(tasks: list[str], answers: list[str]) -> list[Measure]:
    sought = ["yes"] if _is_yes_or_no(answers) else answers
    kinds = [(ACCURACY, None), *((kind, a) for a in sought for kind in (MISS, FALSE_ALARM))]
    return [Measure(task, kind, answer) for task in tasks for kind, answer in kinds]


def _volume(decisions: pl.DataFrame, audits: pl.DataFrame) -> Volume:
    """A photo with several tasks counts as answered only if they all are."""
    rank = pl.col("state").cast(pl.Enum(STATES))
    states = _counts(audits.group_by("sha256").agg(rank.max())["state"])
    return Volume(
        decisions=len(decisions),
        deferred=int(decisions["deferred"].sum()),
        unfamiliar=decisions["unfamiliar"].count(),
        own_threshold=decisions["own_threshold"].count(),
        audits_off=int((decisions["audit_share"] == 0).sum()),
        audits={state: states.get(state, 0) for state in STATES},
    )


def _counts(values: pl.Series) -> dict[str, int]:
    """Each value's count, from the commonest."""
    return dict(sorted(values.value_counts().rows(), key=lambda row: (-row[1], row[0])))


def _period_starts(decisions: pl.DataFrame, unit: str) -> dict[float, str]:
    """For each quarter of an hour with a decision, its period's start on this machine's clock."""
    starts = {}
    for quarter in (decisions["time"] // QUARTER_HOUR).unique():
        time = datetime.fromtimestamp(quarter * QUARTER_HOUR)
        time -= timedelta(days=time.weekday() if unit == "week" else 0)
        pattern = {"hour": "%Y-%m-%d %H:00", "month": "%Y-%m"}.get(unit, "%Y-%m-%d")
        starts[quarter] = time.strftime(pattern)
    return starts


def _with_period(frame: pl.DataFrame, starts: dict[float, str]) -> pl.DataFrame:
    quarter = pl.col("time") // QUARTER_HOUR
    return frame.with_columns(
        period=quarter.replace_strict(starts, default=None, return_dtype=pl.String)
    )
