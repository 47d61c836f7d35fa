"""Each calibrated model against a rival that gives its verdict in words."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import (
    Deciding,
)
from vlmcal.study import decisions
from vlmcal.study.slices import present, taken


class RivalSettings(Deciding):
    rivals: decisions.Rivals = taken(lambda plan: present(plan.study.rivals))


@registry.analysis("rivals")
class Rivals(Analysis):
    position = 100
    title = "Rivals"
    needs = (*needs.ON_TEST, Need("a 'rivals' section", lambda facts: facts.study.rivals))
    keys = ("rivals", "prompts.verdict")
    statistics: ClassVar = {
        "rivals": Part("compute:compute", ["arms", "items", "rival_replies"], RivalSettings)
    }
    tables: ClassVar = {"rivals": Part("report:table", ["rivals"])}
    cautions: ClassVar = {"rivals": "report:cautions"}
