"""What each strategy costs, in tokens and in seconds."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import OWN_MODEL
from vlmcal.analyses.settings import (
    ReplyCounts,
)


@registry.analysis("cost")
class Cost(Analysis):
    position = 290
    title = "Cost"
    needs = (OWN_MODEL,)
    statistics: ClassVar = {"cost": Part("compute:compute", ["answers"], ReplyCounts)}
    tables: ClassVar = {"cost": Part("report:table", ["cost"])}
