"""The heads as they were fitted, which can be shown while the test split is sealed."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.calibration.setup import Setup
from vlmcal.study.slices import Slice, taken


class FitSettings(Slice):
    id: str
    setup: Setup
    families: list[str] = taken(lambda plan: list(plan.tasks))
    seed: int = taken(lambda plan: plan.study.seed)


@registry.analysis("head_fits")
class HeadFits(Analysis):
    position = 110
    title = "Heads as fitted"
    needs = (needs.HEADS,)
    tables: ClassVar = {"head_fits": Part("report:table", ["head_fits"])}
