"""What the heads would do if yes were as rare as it is in use."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    Thresholds,
)
from vlmcal.study.slices import present, taken


class PrevalenceSettings(Thresholds):
    prevalence: float = taken(lambda plan: present(plan.study.heads).prevalence)


@registry.analysis("prevalence")
class Prevalence(Analysis):
    position = 140
    title = "Another prevalence"
    needs, keys = needs.TESTED_HEADS, ("heads.prevalence",)
    statistics: ClassVar = {
        "prevalence": Part("compute:compute", ["predictions"], PrevalenceSettings)
    }
    tables: ClassVar = {"prevalence": Part("report:table", ["prevalence"], PrevalenceSettings)}
