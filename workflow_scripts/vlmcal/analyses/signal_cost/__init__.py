"""What each hallucination score gains, against the model time that it costs."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import (
    HacTests,
)
from vlmcal.study.slices import taken


class CostSettings(HacTests):
    hallucination: list[str] = taken(lambda plan: plan.study.hallucination)  # whose cost is known
    roles: dict[str, list[str]] = taken(
        lambda plan: {name: registry.score[name].roles() for name in plan.study.hallucination}
    )
    unsampled: list[str] = taken(lambda plan: plan.scores(lambda own: not own.is_sampled()))


@registry.analysis("signal_cost")
class SignalCost(Analysis):
    position = 260
    title = "Gain against cost"
    needs = (
        needs.LABELS,
        Need(
            "two hallucination scores that the study computes itself",
            lambda facts: len(facts.study.hallucination) > 1,
        ),
    )
    keys = ("margins",)
    statistics: ClassVar = {
        "signal_cost": Part("compute:compute", ["scores", "answers", "states"], CostSettings)
    }
    tables: ClassVar = {"signal_cost": Part("report:table", ["signal_cost"])}
    figures: ClassVar = {"signal_cost": Part("figure", ["signal_cost"], FigureSettings)}
