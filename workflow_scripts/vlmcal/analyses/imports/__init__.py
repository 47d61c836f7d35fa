"""What was imported from where, and what its reader should know of it."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.imports.summary import Summary
from vlmcal.study.slices import Slice, taken


class Summaries(Slice):
    imports: dict[str, Summary] = taken(lambda plan: plan.imports)


@registry.analysis("imports")
class Imports(Analysis):
    position = 335
    title = "Imported outputs"
    needs, is_always_made = (Need("an 'imports' section", lambda facts: facts.imports),), True
    statistics: ClassVar = {"imports": Part("compute:compute", ["scores"], Summaries)}
    tables: ClassVar = {"imports": Part("report:table", ["imports"])}
    cautions: ClassVar = {"imports": "report:cautions"}
