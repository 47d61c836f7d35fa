"""Whether a head could be reading a photo's source instead of its task."""

from typing import ClassVar

import polars as pl

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.analyses.settings import (
    Tasks,
)
from vlmcal.study.slices import taken


class ProbeSettings(Tasks):
    seed: int = taken(lambda plan: plan.study.seed)


def _has_two_sources(facts: Facts) -> bool:
    if not facts.study.heads:
        return False
    named = (
        f.select("family", "split", pl.col("source").fill_null(n)) for n, f in facts.items.items()
    )
    tasks = list(facts.study.heads.tasks)
    tested = pl.concat(named).filter(pl.col("family").is_in(tasks), split="test").unique()
    return bool(tested["family"].is_duplicated().any())


@registry.analysis("source_probe")
class SourceProbe(Analysis):
    position = 170
    title = "Source confound"
    needs = (*needs.TESTED_HEADS, Need("test photos from two sources", _has_two_sources))
    statistics: ClassVar = {
        "source_probe": Part("compute:compute", ["scores"], ProbeSettings, rule="probe")
    }
    tables: ClassVar = {"source_probe": Part("report:table", ["source_probe"])}
