"""How many draws the sampling confidence needs."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.analyses.settings import (
    Sizes,
)
from vlmcal.study.slices import taken


class SimulationSettings(Sizes):
    bins: int = taken(lambda plan: plan.study.metrics.bins)
    seed: int = taken(lambda plan: plan.study.seed)
    ablation_simulations: int = taken(lambda plan: plan.study.metrics.ablation_simulations)


def _has_spare_draws(facts: Facts) -> bool:
    own = facts.study.strategies if facts.study.models else []
    has_own = any(registry.strategy[name].has_spare_draws for name in own)
    return has_own or any(run.draws for run in facts.runs)


@registry.analysis("sample_size")
class SampleSize(Analysis):
    position = 280
    title = "Number of draws"
    needs = (needs.LABELS, Need("the sampling strategy", _has_spare_draws))
    statistics: ClassVar = {"sample_size": Part("compute:compute", ["scores"], SimulationSettings)}
    tables: ClassVar = {"sample_size": Part("report:table", ["sample_size"])}
    figures: ClassVar = {"sample_size": Part("figure", ["sample_size"], FigureSettings)}
