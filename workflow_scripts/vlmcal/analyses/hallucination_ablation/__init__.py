"""Which hallucination score serves the calibrator best."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.settings import (
    HacErrors,
)


@registry.analysis("hallucination_ablation")
class HallucinationAblation(Analysis):
    position = 250
    title = "Hallucination scores compared"
    needs = (needs.LABELS, needs.TWO_SCORES)
    statistics: ClassVar = {
        "hallucination_ablation": Part("compute:compute", ["scores", "states"], HacErrors)
    }
    tables: ClassVar = {"hallucination_ablation": Part("report:table", ["hallucination_ablation"])}
    figures: ClassVar = {
        "hallucination_ablation": Part("figure", ["hallucination_ablation"], FigureSettings)
    }
