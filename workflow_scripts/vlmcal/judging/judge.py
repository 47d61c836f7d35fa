"""What grading and clustering need from a judge, and the judge that needs no model."""

from typing import NamedTuple, Protocol


class Pair(NamedTuple):
    """Two different normalised answers to one open question."""

    question: str
    answer: str
    other: str


class Judge(Protocol):
    def accepts(self, pairs: list[Pair]) -> list[bool]:
        """Whether each answer is right, `other` being the reference."""

    def equates(self, pairs: list[Pair]) -> list[bool]:
        """Whether the two answers of each pair mean the same."""


class ExactJudge:
    """Equal strings never reach a judge, so all that this one sees differs."""

    def accepts(self, pairs: list[Pair]) -> list[bool]:
        return [False] * len(pairs)

    equates = accepts
