"""Whether a challenger replaces the model that is in use."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import (
    Evaluating,
    Sizes,
    WithMargins,
)
from vlmcal.study import decisions
from vlmcal.study.slices import present, taken


class IncumbentSettings(Evaluating, WithMargins, Sizes):
    incumbent: decisions.Incumbent = taken(lambda plan: present(plan.study.benchmark.incumbent))


@registry.analysis("incumbent")
class Incumbent(Analysis):
    position = 90
    title = "Choice of model"
    needs = (
        *needs.ON_TEST,
        Need("'benchmark.incumbent'", lambda facts: facts.study.benchmark.incumbent),
        needs.TWO_MODELS,
    )
    keys, brings, follows_unit = ("benchmark.incumbent", "margins", "gates"), ("gates",), True
    statistics: ClassVar = {
        "incumbent": Part("compute:compute", ["arms", "gates"], IncumbentSettings)
    }
    tables: ClassVar = {"incumbent": Part("report:table", ["incumbent"])}
    findings: ClassVar = {"incumbent": "report:finding"}
    cautions: ClassVar = {"incumbent": "report:cautions"}
