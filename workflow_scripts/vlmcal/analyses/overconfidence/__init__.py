"""Whether models are overconfident, and whether abstaining helps them."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part, Resampling
from vlmcal.analyses.settings import (
    Errors,
)


class GapSettings(Errors, Resampling):
    pass


@registry.analysis("overconfidence")
class Overconfidence(Analysis):
    position = 190
    title = "Overconfidence"
    statistics: ClassVar = {
        "overconfidence": Part("gaps:compute", ["scores"], GapSettings),
        "overconfidence_ties_cut": Part(
            "gaps:compute", ["scores"], GapSettings, {"ace_ties": "cut"}
        ),
        "risk_coverage": Part("abstention:risk_coverage", ["scores"], Resampling),
        "abstention_test": Part("abstention:compute", ["scores"], Resampling),
    }
    tables: ClassVar = {
        "overconfidence": Part("report:gap_table", ["overconfidence"]),
        "abstention_test": Part("report:abstention_test_table", ["abstention_test"]),
    }
    figures: ClassVar = {
        "confidence_vs_accuracy": Part("gap_figure", ["overconfidence"], FigureSettings),
        "risk_coverage": Part("risk_figure", ["risk_coverage"], FigureSettings),
    }
    findings: ClassVar = {
        "overconfidence": "report:gap_finding",
        "abstention_test": "report:abstention_finding",
    }
    cautions: ClassVar = {"overconfidence": "report:cautions"}
