"""Whether the larger models of one lineage are better calibrated."""

from collections import Counter
from typing import TYPE_CHECKING, ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.analyses.settings import (
    PairedTests,
    Sizes,
)
from vlmcal.study import sweeps
from vlmcal.study.slices import taken

if TYPE_CHECKING:
    from vlmcal.study.schema import Study


def _lineages(study: "Study") -> dict[str, str | None]:
    imported = {name: model.lineage for name, model in study.imported_models.items()}
    return sweeps.lineages(study) | imported


class Lineages(Sizes):
    lineages: dict[str, str | None] = taken(
        lambda plan: dict.fromkeys(plan.scored_models) | _lineages(plan.study)
    )


class StepTests(PairedTests, Lineages):
    pass


def _has_a_lineage(facts: Facts) -> bool:
    sizes = facts.study.sizes
    known = ((lineage, sizes[name]) for name, lineage in _lineages(facts.study).items())
    sized = set(filter(all, known))
    return max(Counter(lineage for lineage, _ in sized).values(), default=0) > 1


@registry.analysis("scaling")
class Scaling(Analysis):
    position = 220
    title = "Model size"
    needs = (needs.LABELS, Need("two models of one lineage and different sizes", _has_a_lineage))
    statistics: ClassVar = {
        "scaling": Part("compute:compute", ["overconfidence"], Lineages),
        "scaling_test": Part("compute:test_steps", ["scores"], StepTests),
    }
    tables: ClassVar = {
        "scaling_test": Part("report:scaling_test_table", ["scaling_test"]),
        "scaling": Part("report:table", ["scaling"]),
    }
    findings: ClassVar = {"scaling_test": "report:finding"}
