"""Whether any strategy gives better confidences than the others."""

from collections import Counter
from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.analyses.settings import (
    METRICS,
    Metric,
    PairedTests,
    Sizes,
)


class MetricFigure(FigureSettings, Metric):
    pass


def _has_two_strategies(facts: Facts) -> bool:
    """Strategies are compared within a model."""
    imported = Counter(model for model, _ in {(run.model, run.strategy) for run in facts.runs})
    own = len(facts.study.strategies) if facts.study.models else 0
    return max([own, *imported.values()]) > 1


@registry.analysis("prompting")
class Prompting(Analysis):
    position = 230
    title = "Strategies compared"
    needs = (needs.LABELS, needs.CONFIDENCES, Need("two strategies", _has_two_strategies))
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
