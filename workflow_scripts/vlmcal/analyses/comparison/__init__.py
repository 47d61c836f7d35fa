"""Which of two models is better, by paired tests."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    PairedTests,
    WithMargins,
)

METRICS = {
    "accuracy": "accuracy",
    **{name: name.upper() for name in ("ece", "ace", "auroc", "aurc")},
    "brier": "Brier score",
}
ACROSS = " against "  # joins the strategies of two models that share none


class ComparisonSettings(PairedTests, WithMargins):
    pass


@registry.analysis("comparison")
class Comparison(Analysis):
    position = 210
    title = "Models compared"
    needs, keys = (needs.LABELS, needs.TWO_MODELS), ("margins",)
    statistics: ClassVar = {"comparison": Part("compute:compute", ["scores"], ComparisonSettings)}
    tables: ClassVar = {"comparison": Part("report:table", ["comparison"])}
    findings: ClassVar = {"comparison": "report:finding"}
    cautions: ClassVar = {"comparison": "report:cautions"}
