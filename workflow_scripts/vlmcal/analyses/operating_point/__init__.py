"""What a threshold that was chosen on development data gives."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    Evaluating,
)
from vlmcal.study.slices import Slice, taken


class Target(Slice):
    target: float = taken(lambda plan: plan.study.benchmark.target)


class OperatingSettings(Evaluating, Target):
    pass


@registry.analysis("operating_point")
class OperatingPoint(Analysis):
    position = 50
    title = "Thresholds chosen on development data"
    needs, keys = needs.ON_DEV, ("benchmark.target",)
    statistics: ClassVar = {"operating_point": Part("compute:compute", ["arms"], OperatingSettings)}
    tables: ClassVar = {"operating_point": Part("report:table", ["operating_point"], Target)}
