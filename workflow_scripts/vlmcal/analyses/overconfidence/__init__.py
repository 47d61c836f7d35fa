"""Whether models beat a constant answer, are overconfident, and gain by abstaining."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part, Resampling
from vlmcal.analyses.settings import (
    Errors,
)

MODEL_VERDICTS = ("model better", "model worse")  # than a constant answer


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
        "constant_answer": Part("constant:compute", ["scores"], Resampling),
    }
    tables: ClassVar = {
        "overconfidence": Part("report:gap_table", ["overconfidence"]),
        "abstention_test": Part("report:abstention_test_table", ["abstention_test"]),
        "constant_answer": Part("constant_report:table", ["constant_answer"]),
    }
    figures: ClassVar = {
        "confidence_vs_accuracy": Part("gap_figure", ["overconfidence"], FigureSettings),
        "risk_coverage": Part("risk_figure", ["risk_coverage"], FigureSettings),
    }
    findings: ClassVar = {
        "constant_answer": "constant_report:finding",
        "overconfidence": "report:gap_finding",
        "abstention_test": "report:abstention_finding",
    }
    cautions: ClassVar = {"overconfidence": "report:cautions"}
