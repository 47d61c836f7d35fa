"""Whether any strategy gives better confidences than the others."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import (
    METRICS,
    Metric,
    PairedTests,
    Sizes,
)


class MetricFigure(FigureSettings, Metric):
    pass


@registry.analysis("prompting")
class Prompting(Analysis):
    position = 230
    title = "Strategies compared"
    needs = (needs.LABELS, Need("two strategies", lambda facts: len(facts.study.strategies) > 1))
    statistics: ClassVar = {
        "prompting": Part("compute:compute", ["overconfidence"], Sizes),
        "prompting_test": Part("contest:compute", ["scores"], PairedTests),
    }
    tables: ClassVar = {
        "prompting_test": Part("report:prompting_test_table", ["prompting_test"]),
        "prompting": Part("report:table", ["prompting"]),
    }
    figures: ClassVar = {
        f"prompting_{metric}": Part("figure", ["prompting"], MetricFigure, {"metric": metric})
        for metric in METRICS
    }
    findings: ClassVar = {"prompting_test": "report:finding"}
