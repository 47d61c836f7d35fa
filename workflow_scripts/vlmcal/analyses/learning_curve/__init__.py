"""How a head's AUROC grows with the number of its labels."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.settings import (
    Deciding,
    Tasks,
)
from vlmcal.study import decisions
from vlmcal.study.slices import present, taken


class DrawSettings(Deciding, Tasks):
    learning_curve: decisions.LearningCurve = taken(
        lambda plan: present(plan.study.heads).learning_curve
    )


@registry.analysis("learning_curve")
class LearningCurve(Analysis):
    position = 130
    title = "Learning curve"
    needs, keys = needs.TESTED_HEADS, ("heads.learning_curve",)
    statistics: ClassVar = {
        "learning_draws": Part("draws:compute", ["scores"], DrawSettings, rule="probe"),
        "learning_curve": Part("compute:compute", ["learning_draws", "head_arms"]),
    }
    tables: ClassVar = {"learning_curve": Part("report:table", ["learning_curve"])}
    figures: ClassVar = {"learning_curve": Part("figure", ["learning_curve"], FigureSettings)}
