"""What lies in each split, and which test photos were removed as duplicates."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.study.slices import Slice, taken


class Samples(Slice):
    samples: dict[str, dict[str, int | dict[str, int]] | None] = taken(
        lambda plan: {name: dataset.sample for name, dataset in plan.study.datasets.items()}
    )


@registry.analysis("splits")
class Splits(Analysis):
    position = 320
    title = "Splits"
    needs, is_always_made = (needs.FITTING, needs.TEST), True
    statistics: ClassVar = {"splits": Part("compute:compute", ["items"], Samples)}
    tables: ClassVar = {
        "splits": Part("report:table", ["splits"]),
        "duplicates": Part("report:duplicates_table", ["duplicates"]),
    }
    cautions: ClassVar = {"duplicates": "report:duplicate_cautions", "splits": "report:cautions"}
