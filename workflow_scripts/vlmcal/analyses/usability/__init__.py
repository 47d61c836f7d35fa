"""Whether each arm answers often enough, and well enough, in each family."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.settings import (
    Evaluating,
)
from vlmcal.study import decisions
from vlmcal.study.slices import Slice, taken


class Bar(Slice):
    usability: decisions.Usability = taken(lambda plan: plan.study.benchmark.usability)


class UsabilitySettings(Evaluating, Bar):
    pass


class BarFigure(FigureSettings, Bar):
    pass


@registry.analysis("usability")
class Usability(Analysis):
    position = 40
    title = "Usability by family"
    needs, keys = needs.ON_DEV, ("benchmark.usability",)
    statistics: ClassVar = {"usability": Part("compute:compute", ["arms"], UsabilitySettings)}
    tables: ClassVar = {"usability": Part("report:table", ["usability"], Bar)}
    figures: ClassVar = {"usability": Part("figure", ["usability"], BarFigure)}
    findings: ClassVar = {"usability": "report:finding"}
