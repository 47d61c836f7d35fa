"""Whether a calibrator that was fitted on one data set works on another."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need
from vlmcal.analyses.settings import (
    METRICS,
    HacErrors,
    Metric,
)


@registry.analysis("transfer")
class Transfer(Analysis):
    position = 270
    title = "Transfer between data sets"
    needs = (
        needs.LABELS,
        Need("two data sets", lambda facts: facts.labelled_datasets > 1),
        needs.A_SCORE,
    )
    statistics: ClassVar = {"transfer": Part("compute:compute", ["scores", "states"], HacErrors)}
    tables: ClassVar = {"transfer": Part("report:table", ["transfer"])}
    figures: ClassVar = {
        f"transfer_{metric}": Part("figure", ["transfer"], Metric, {"metric": metric})
        for metric in METRICS
    }
