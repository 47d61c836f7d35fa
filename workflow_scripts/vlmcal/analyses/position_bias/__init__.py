"""Whether the order of a choice's options changes the answer."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part, Resampling
from vlmcal.analyses.needs import Facts, Need


def _has_rotations(facts: Facts) -> bool:
    study = facts.study
    readouts = {name for model in study.models for name in study.readouts_of(model)}
    has_choices = any("choice" in items["kind"] for items in facts.items.values())
    return has_choices and any(registry.strategy[name].rotates_options for name in readouts)


@registry.analysis("position_bias")
class PositionBias(Analysis):
    position = 207
    title = "Position bias"
    needs = (needs.LABELS, Need("choices read by swap", _has_rotations))
    statistics: ClassVar = {"position_bias": Part("compute:compute", ["scores"], Resampling)}
    tables: ClassVar = {
        "position_bias": Part("report:table", ["position_bias"]),
        "position_picks": Part("report:picks_table", ["position_bias"]),
    }
    figures: ClassVar = {"position_bias": Part("figure", ["position_bias"], FigureSettings)}
    findings: ClassVar = {"position_bias": "report:finding"}
