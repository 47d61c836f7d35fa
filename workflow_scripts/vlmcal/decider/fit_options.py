"""What a user asks of a decider."""

from dataclasses import dataclass
from typing import Any, Self

from vlmcal.data.datasets import MOST_QUESTION_LETTERS
from vlmcal.decider.photos import ANSWER
from vlmcal.errors import InputError

USUAL_HOLDOUT = 0.3


@dataclass(frozen=True)
class FitOptions:
    question: str
    tasks: list[str]
    chain: tuple[str, str] | None
    target: float | None
    delta: float
    holdout: float
    seed: int

    def stored(self) -> dict[str, Any]:
        """The form in which `decider.json` holds them, which must never change."""
        return {
            "question": self.question,
            "tasks": self.tasks,
            "chain": self.chain,
            "target": self.target,
            "delta": self.delta,
            "holdout": self.holdout,
            "seed": self.seed,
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
    ) -> Self:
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
        if target in (0, 1) or delta in (0, 1):
            raise InputError("--target and --delta must lie strictly between 0 and 1.")
        holdout = (USUAL_HOLDOUT if target else 0) if holdout is None else holdout
        if holdout == 1 or (target and not holdout):
            raise InputError(
                "--holdout must leave photos to fit on, and with --target some to certify on."
            )
        return cls(question.strip(), tasks or [ANSWER], chain, target, delta, holdout, seed)
