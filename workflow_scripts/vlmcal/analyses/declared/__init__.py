"""The comparisons between models that a study declared beforehand."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import (
    Evaluating,
    WithMargins,
)
from vlmcal.study.slices import taken


class DeclaredSettings(Evaluating, WithMargins):
    comparisons: dict[str, tuple[str, str]] = taken(lambda plan: plan.study.benchmark.comparisons)
    equal_readouts: list[str] | None = taken(lambda plan: plan.study.benchmark.equal_readouts)


@registry.analysis("declared")
class Declared(Analysis):
    position = 30
    title = "Declared comparisons"
    needs = (
        *needs.ON_DEV,
        Need("'benchmark.comparisons'", lambda facts: facts.study.benchmark.comparisons),
    )
    keys, follows_unit = ("benchmark.comparisons", "benchmark.equal_readouts", "margins"), True
    statistics: ClassVar = {"declared": Part("compute:compute", ["arms"], DeclaredSettings)}
    tables: ClassVar = {"declared": Part("report:table", ["declared"])}
    figures: ClassVar = {"forest": Part("figure", ["declared"], WithMargins)}
    findings: ClassVar = {"declared": "report:finding"}
    cautions: ClassVar = {"declared": "report:cautions"}
