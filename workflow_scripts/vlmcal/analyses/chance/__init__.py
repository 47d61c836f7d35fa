"""Whether a model answers multiple-choice questions better than a guess would."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part, Resampling
from vlmcal.analyses.needs import Facts, Need


def _has_choices(facts: Facts) -> bool:
    is_asked = any("choice" in items["kind"] for items in facts.items.values())
    is_imported = any(run.has_counted_options for run in facts.runs)
    return is_imported or (is_asked and bool(facts.study.models))


@registry.analysis("chance")
class Chance(Analysis):
    position = 185
    title = "Accuracy against chance"
    needs, is_always_made = (needs.LABELS, Need("multiple-choice items", _has_choices)), True
    statistics: ClassVar = {"chance": Part("compute:compute", ["scores"], Resampling)}
    tables: ClassVar = {"chance": Part("report:table", ["chance"])}
    findings: ClassVar = {"chance": "report:finding"}
