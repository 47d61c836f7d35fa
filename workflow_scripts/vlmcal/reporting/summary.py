"""The report's first screen, which is also saved as plain sentences for other programs."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vlmcal.reporting.finding import QUESTIONS, Finding, listed

FORMAT_VERSION = 1


class Notice(NamedTuple):
    """A warning that qualifies every finding, as a sealed test split does."""

    title: str
    text: str


class Summary(NamedTuple):
    notices: list[Notice]
    answers: dict[str, dict[str, str]]  # by question, and then by the statistic that gives each
    limits: list[str]

    @classmethod
    def of(
        cls, findings: Mapping[str, Finding], notices: Sequence[Notice], datasets: Sequence[str]
    ) -> "Summary":
        answers: dict[str, dict[str, str]] = {question: {} for question in QUESTIONS}
        for name, own in findings.items():
            if own.question:
                answers.setdefault(own.question, {})[name] = own.answer or own.headline
        limits = [limit for own in findings.values() for limit in own.limits]
        if any("no clear" in said.lower() for own in answers.values() for said in own.values()):
            limits.append("Where nothing is clear, more data could still show a difference.")
        limits.append(
            f"Nothing here shows how a model does on data unlike that of {listed(datasets)}."
        )
        answers = {question: own for question, own in answers.items() if own}
        return cls(list(notices), answers, list(dict.fromkeys(limits)))

    def to_json(self) -> str:
        content = {
            "format_version": FORMAT_VERSION,
            "warnings": [f"{title}. {text}" for title, text in self.notices],
            "findings": [
                {"question": question, "answer": " ".join(own.values())}
                for question, own in self.answers.items()
            ],
            "limits": self.limits,
        }
        return json.dumps(content, indent=1, ensure_ascii=False) + "\n"
