"""The heads on their secondary test sets, which decide nothing."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.analyses.settings import (
    Thresholds,
)


def _has_secondary(facts: Facts) -> bool:
    heads = facts.study.heads
    return heads is not None and any(task.secondary for task in heads.tasks.values())


@registry.analysis("head_secondary")
class SecondaryTestSets(Analysis):
    position = 160
    title = "Secondary test sets"
    needs = (*needs.TESTED_HEADS, Need("a secondary test set", _has_secondary))
    keys = ("heads.baseline",)
    tables: ClassVar = {"head_secondary": Part("report:table", ["head_arms"], Thresholds)}
