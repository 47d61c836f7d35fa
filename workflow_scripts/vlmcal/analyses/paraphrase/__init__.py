"""Whether rewording a question changes the decisions."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import (
    Evaluating,
)


@registry.analysis("paraphrase")
class Paraphrase(Analysis):
    position = 70
    title = "Paraphrases"
    needs = (*needs.ON_DEV, Need("paraphrases", lambda facts: facts.closed["paraphrase"].count()))
    statistics: ClassVar = {"paraphrase": Part("compute:compute", ["arms"], Evaluating)}
    tables: ClassVar = {"paraphrase": Part("report:table", ["paraphrase"])}
