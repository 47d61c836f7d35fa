"""Our numbers beside those that the medical paper published."""

import csv
from typing import TYPE_CHECKING, ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.analyses.settings import published_ids
from vlmcal.digests import file_digest
from vlmcal.locations import PUBLISHED
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


def _compared(plan: "Plan") -> list[str]:
    """Our statistics that have published counterparts. The paper's ACE cuts through ties."""
    ending = "" if plan.study.metrics.ace_ties == "cut" else "_ties_cut"
    with_hac = ["hac_parameters"] if "hac_parameters" in plan.results.statistics else []
    return [f"overconfidence{ending}", f"posthoc{ending}", *with_hac]


class PaperSettings(Slice):
    compared: list[str] = taken(_compared)
    ids: dict[str, str] = taken(published_ids)
    formats: dict[str, str] = taken(
        lambda plan: (
            dict.fromkeys(plan.scored_datasets, "")
            | {name: dataset.format for name, dataset in plan.study.datasets.items()}
        )
    )
    hac_scores: list[str] = taken(lambda plan: plan.hac_scores)
    published: str = taken(lambda _: file_digest(PUBLISHED))


def _is_published(facts: Facts) -> bool:
    ids = {model.id for model in facts.study.models.values()}
    formats = {dataset.format for dataset in facts.study.datasets.values()}
    with PUBLISHED.open(encoding="utf-8", newline="") as file:
        return any(row["id"] in ids and row["dataset"] in formats for row in csv.DictReader(file))


@registry.analysis("published")
class Published(Analysis):
    position = 300
    title = "Beside the published numbers"
    needs = (needs.LABELS, Need("a model and a data set of the medical paper", _is_published))
    statistics: ClassVar = {
        "published": Part("compute:compute", settings=PaperSettings, rule="published")
    }
    tables: ClassVar = {"published": Part("report:table", ["published"])}
