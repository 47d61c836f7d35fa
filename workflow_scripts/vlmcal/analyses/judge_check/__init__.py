"""How often the judge agrees with the user, and the accuracy once its errors are allowed for."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.study.slices import Slice, taken


class Settings(Slice):
    seed: int = taken(lambda plan: plan.study.seed)
    is_exact: bool = taken(lambda plan: plan.study.judge.kind == "exact")
    looks: int = taken(lambda plan: plan.corrections.looks)
    is_other_judge: bool = taken(
        lambda plan: any(draw.judge != plan.grader for draw in plan.corrections.draws)
    )


def _has_open_answers(facts: Facts) -> bool:
    study, has_open = facts.study, any("open" in items["kind"] for items in facts.items.values())
    is_asked = has_open and bool(study.models) and not study.closed_only
    return is_asked or any(own.needs_judge for own in facts.imports.values())


@registry.analysis("judge_check")
class JudgeCheck(Analysis):
    position = 325
    title = "The judge, checked"
    needs, is_always_made = (needs.LABELS, Need("open answers", _has_open_answers)), True
    keys = ("judge_checks",)
    statistics: ClassVar = {
        "judge_check": Part(
            "compute:compute", ["scores", "verdicts", "unused_corrections"], Settings
        )
    }
    tables: ClassVar = {"judge_check": Part("report:table", ["judge_check"])}
    findings: ClassVar = {"judge_check": "report:finding"}
    cautions: ClassVar = {"judge_check": "report:cautions"}
