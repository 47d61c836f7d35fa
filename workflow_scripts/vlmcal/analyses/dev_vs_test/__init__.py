"""Whether the test split agrees with the development interim."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    Deciding,
)


@registry.analysis("dev_vs_test")
class DevAgainstTest(Analysis):
    position = 80
    title = "Development against test"
    needs = needs.ON_TEST
    statistics: ClassVar = {"dev_vs_test": Part("compute:compute", ["arms"], Deciding)}
    tables: ClassVar = {"dev_vs_test": Part("report:table", ["dev_vs_test"])}
