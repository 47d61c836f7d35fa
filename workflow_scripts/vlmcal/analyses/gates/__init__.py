"""Whether each model is fit to be compared: it repeats itself, and answers with a letter."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    Readouts,
)
from vlmcal.study.slices import taken


class GateSettings(Readouts):
    max_change: float = taken(lambda plan: plan.study.gates.max_change)
    option_mass: float = taken(lambda plan: plan.study.gates.option_mass)


@registry.analysis("gates")
class Gates(Analysis):
    position = 10
    title = "Gates"
    needs = (needs.READOUT, needs.FITTING)
    keys = ("gates",)
    statistics: ClassVar = {"gates": Part("compute:compute", ["scores", "measured"], GateSettings)}
    tables: ClassVar = {"gates": Part("report:table", ["gates"])}
    cautions: ClassVar = {"gates": "report:cautions"}
