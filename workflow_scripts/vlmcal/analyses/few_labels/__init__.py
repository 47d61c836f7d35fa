"""Whether a head beats Platt scaling, when a family has only a few labels."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part, Resampling
from vlmcal.analyses.needs import Facts, Need
from vlmcal.analyses.settings import (
    Deciding,
    Readouts,
)
from vlmcal.study import decisions
from vlmcal.study.slices import Slice, taken


class Threshold(Slice):
    usable_at: float = taken(lambda plan: plan.study.benchmark.usability.threshold)


class DrawSettings(Deciding, Readouts, Threshold):
    few_labels: decisions.Subsets = taken(lambda plan: plan.study.benchmark.few_labels)


def _has_hidden_states(facts: Facts) -> bool:
    backends = (registry.backend[model.backend] for model in facts.study.models.values())
    is_read = any(registry.strategy[name].state_step for name in facts.study.strategies)
    return is_read and all(backend.gives_hidden_states for backend in backends)


@registry.analysis("few_labels")
class FewLabels(Analysis):
    position = 60
    title = "Few labels"
    needs = (
        *needs.ON_TEST,
        Need(
            "hidden states, from swap or logit on a model that is not on a server",
            _has_hidden_states,
        ),
    )
    keys, follows_unit = ("benchmark.few_labels", "benchmark.usability.threshold"), True
    statistics: ClassVar = {
        "few_label_draws": Part("draws:compute", ["scores"], DrawSettings, rule="probe"),
        "few_labels": Part("compute:compute", ["few_label_draws"], Resampling),
    }
    tables: ClassVar = {"few_labels": Part("report:table", ["few_labels"], Threshold)}
    figures: ClassVar = {"few_labels": Part("figure", ["few_labels"], FigureSettings)}
    findings: ClassVar = {"few_labels": "report:finding"}
