"""The report's first screen, which is also saved as plain sentences for other programs."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vlmcal.reporting.finding import Finding

FORMAT_VERSION = 1


class Summary(NamedTuple):
    answers: list[tuple[str, Finding]]  # each with the name of its statistic
    limits: list[str]

    @classmethod
    def of(cls, findings: Mapping[str, Finding]) -> "Summary":
        answers = [(name, own) for name, own in findings.items() if own.question]
        limits = [limit for own in findings.values() for limit in own.limits]
        return cls(answers or list(findings.items()), list(dict.fromkeys(limits)))

    def to_json(self, warnings: Sequence[str]) -> str:
        """`warnings` qualify every finding, as a sealed test split does."""
        findings = [
            {"question": own.question, "answer": own.answer or own.headline}
            for _, own in self.answers
        ]
        content = {"warnings": list(warnings), "findings": findings, "limits": self.limits}
        return json.dumps(
            {"format_version": FORMAT_VERSION} | content, indent=1, ensure_ascii=False
        )
