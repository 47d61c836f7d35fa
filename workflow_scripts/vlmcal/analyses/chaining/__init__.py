"""What happens when one head runs only where another lets it."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.study import decisions
from vlmcal.study.slices import Slice, present, taken


class ChainSettings(Slice):
    chain: decisions.Chain = taken(lambda plan: present(present(plan.study.heads).chain))
    threshold: float = taken(lambda plan: present(plan.study.heads).criteria.threshold)


@registry.analysis("chaining")
class Chaining(Analysis):
    position = 150
    title = "Chaining"
    needs = (
        *needs.TESTED_HEADS,
        Need("'heads.chain'", lambda facts: facts.study.heads and facts.study.heads.chain),
    )
    keys = ("heads.chain", "heads.criteria.threshold")
    statistics: ClassVar = {"chaining": Part("compute:compute", ["predictions"], ChainSettings)}
    tables: ClassVar = {"chaining": Part("report:table", ["chaining"], ChainSettings)}
