"""What a user asks of a decider."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from vlmcal.data.datasets import MOST_QUESTION_LETTERS
from vlmcal.decider.log.dates import time_of, when
from vlmcal.decider.photos import ANSWER
from vlmcal.errors import InputError

USUAL_HOLDOUT = 0.3
HOLDOUT_SINCE = 0.5  # the most after a change, which only the recent photos can teach


def usual_holdout(fair_share: float) -> float:
    """The share of the random photos that makes the usual share of all the labelled ones."""
    return round(USUAL_HOLDOUT / max(fair_share, USUAL_HOLDOUT), 1)


@dataclass(frozen=True)
class FitOptions:
    question: str
    tasks: list[str]
    chain: tuple[str, str] | None
    target: float | None
    delta: float
    holdout: float
    seed: int
    max_miss: float | None = None
    max_false_alarm: float | None = None
    classes: bool = False
    yes: tuple[str, ...] = ()  # the classes of a folder that mean yes
    group_by: str | None = None
    guard: bool = True
    since: float | None = None  # only a log's audits from this time on are a fair sample

    @property
    def has_limits(self) -> bool:
        return bool(self.max_miss or self.max_false_alarm)

    @property
    def promises(self) -> int:
        return sum(map(bool, (self.target, self.max_miss, self.max_false_alarm)))

    @property
    def delta_of_each(self) -> float:
        """The promises share delta, so that it bounds the chance that any of them fails."""
        return self.delta / self.promises

    def with_usual_holdout(self, fair_share: float) -> Self:
        most = 1 if self.since is None else HOLDOUT_SINCE
        return replace(self, holdout=min(usual_holdout(fair_share), most))

    def stored(self) -> dict[str, Any]:
        """The form in which `decider.json` holds them, which must never change."""
        limits = {"max_miss": self.max_miss, "max_false_alarm": self.max_false_alarm}
        since = None if self.since is None else when(self.since)
        labels = {"yes": self.yes, "group_by": self.group_by, "since": since}
        return {
            "question": self.question,
            "tasks": self.tasks,
            "chain": self.chain,
            "target": self.target,
            "delta": self.delta,
            "holdout": self.holdout,
            "seed": self.seed,
            **(limits if self.has_limits else {}),
            **{key: value for key, value in labels.items() if value},
        }

    @classmethod
    def checked(
        cls,
        question: str,
        tasks: list[str],
        chain: tuple[str, str] | None,
        target: float | None,
        delta: float,
        holdout: float | None,
        seed: int,
        max_miss: float | None = None,
        max_false_alarm: float | None = None,
        *,
        classes: bool = False,
        yes: Sequence[str] = (),
        group_by: str | None = None,
        guard: bool = True,
        since: str | None = None,
    ) -> Self:
        if classes and (tasks or yes):
            raise InputError("--classes answers with a class, so it takes no --yes or --task.")
        if classes and (max_miss or max_false_alarm):
            raise InputError(
                "misses and false alarms need a yes and a no. With --classes, certify --target. "
                "To limit the misses of one class, fit a decider with --yes CLASS instead."
            )
        if not 0 < len(question.strip()) <= MOST_QUESTION_LETTERS:
            raise InputError(f"--question must have 1 to {MOST_QUESTION_LETTERS:,} characters.")
        for task in tasks:
            if "/" in task or task.startswith(".") or not task.strip():
                raise InputError(
                    f"--task '{task}' becomes a folder's name. Rename the column or class."
                )
        if len({task.casefold() for task in tasks}) < len(tasks):
            raise InputError("a --task is named twice. Name each once.")
        if chain and (len({*chain} & {*tasks}) < 2):
            raise InputError("--chain takes two different tasks, each also given with --task.")
        promises = {
            "--target": target,
            "--max-miss": max_miss,
            "--max-false-alarm": max_false_alarm,
        }
        for flag, share in (promises | {"--delta": delta}).items():
            if share in (0, 1):
                raise InputError(f"{flag} must lie strictly between 0 and 1.")
        certifies = any(promises.values())
        holdout = (USUAL_HOLDOUT if certifies else 0) if holdout is None else holdout
        if certifies and not holdout:
            raise InputError("a guarantee needs photos to certify on, so --holdout cannot be 0.")
        asked = question.strip(), tasks or [ANSWER], chain, target, delta, holdout, seed
        start = None if since is None else time_of(since)
        return cls(*asked, max_miss, max_false_alarm, classes, tuple(yes), group_by, guard, start)
