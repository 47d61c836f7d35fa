"""The heads of the yes/no paper on their decisive test sets, in its Sections 6 and 7."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    Deciding,
    DecisionMetrics,
    Tasks,
    Thresholds,
)
from vlmcal.calibration.setup import Setup
from vlmcal.study import decisions
from vlmcal.study.slices import Slice, present, taken


class PredictionSettings(Tasks):
    setup: Setup


class CriteriaSettings(Deciding):
    criteria: decisions.Criteria = taken(lambda plan: present(plan.study.heads).criteria)
    near_ceiling: list[str] = taken(
        lambda plan: [
            name for name, task in present(plan.study.heads).tasks.items() if task.near_ceiling
        ]
    )


@registry.analysis("heads")
class Heads(Analysis):
    position = 120
    title = "Heads on the decisive test sets"
    needs, keys, follows_unit = needs.TESTED_HEADS, ("heads.criteria", "heads.baseline"), True
    statistics: ClassVar = {
        "head_arms": Part("metrics:compute", ["predictions"], DecisionMetrics),
        "head_criteria": Part("criteria:compute", ["predictions"], CriteriaSettings),
        "head_differences": Part("metrics:differences", ["predictions"], Deciding),
        "head_coverage": Part("metrics:coverage_curves", ["predictions"], Deciding),
    }
    tables: ClassVar = {
        "head_criteria": Part("report:criteria_table", ["head_criteria"]),
        "heads": Part("report:decisive_table", ["head_arms"], Thresholds),
        "head_differences": Part("report:differences_table", ["head_differences"]),
    }
    figures: ClassVar = {"accuracy_vs_coverage": Part("figure", ["head_coverage"], Slice)}
    findings: ClassVar = {"head_criteria": "report:finding"}
