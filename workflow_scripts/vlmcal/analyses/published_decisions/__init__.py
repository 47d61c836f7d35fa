"""Our numbers beside those that the yes/no paper published."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import published_ids
from vlmcal.digests import file_digest
from vlmcal.locations import PUBLISHED_DECISIONS
from vlmcal.study.slices import Slice, taken

COMPARED = ("benchmark", "declared", "head_arms")  # whichever of these statistics the study has
LISTED = Need(
    "to be listed under 'analyses', beside 'benchmark', 'declared' or 'heads'",
    lambda facts: {"benchmark", "declared", "heads"}.intersection(facts.study.analyses or ()),
)


class PaperSettings(Slice):
    compared: list[str] = taken(lambda plan: [s for s in COMPARED if s in plan.results.statistics])
    ids: dict[str, str] = taken(published_ids)
    published: str = taken(lambda _: file_digest(PUBLISHED_DECISIONS))


@registry.analysis("published_decisions")
class PublishedDecisions(Analysis):
    position = 180
    title = "Beside the yes/no paper's numbers"
    needs = (LISTED, needs.READOUT, needs.TEST, needs.UNSEALED)
    keys = ("benchmark.comparisons", "margins", "gates")
    statistics: ClassVar = {"published_decisions": Part("compute:compute", settings=PaperSettings)}
    tables: ClassVar = {"published_decisions": Part("report:table", ["published_decisions"])}
