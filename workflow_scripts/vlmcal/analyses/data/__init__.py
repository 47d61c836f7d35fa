"""How large the data sets are, and whether the models' replies could be read."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    ReplyCounts,
)
from vlmcal.study.slices import Slice, taken


class Failures(Slice):
    failed: dict[str, int] = taken(lambda plan: plan.failed)
    skipped: dict[str, dict[str, int]] = taken(lambda plan: plan.skipped)


@registry.analysis("data")
class Data(Analysis):
    position = 340
    title = "Data and replies"
    needs, is_always_made = (), True
    statistics: ClassVar = {
        "datasets": Part("compute:count_items", ["all_items"], Failures),
        "replies": Part("compute:compute", ["all_answers"], ReplyCounts),
    }
    tables: ClassVar = {
        "datasets": Part("report:datasets_table", ["datasets"]),
        "replies": Part("report:replies_table", ["replies"]),
    }
    cautions: ClassVar = {"datasets": "cautions:on_datasets", "replies": "cautions:on_replies"}
