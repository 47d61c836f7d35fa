"""How far a result moves with the seed of the draws, beside how far it moves with the items."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part, Resampling
from vlmcal.analyses.needs import Need
from vlmcal.study.slices import taken
from vlmcal.study.sweeps import seed_sweeps

METRICS = {"accuracy": "Accuracy", "confidence": "Mean confidence", "ece": "ECE", "auroc": "AUROC"}
NO_DRAWS = "this strategy draws nothing, so no seed can change it"
SAME_DRAWS = "every seed gave the same answers and confidences"


class RunSettings(Resampling):
    bins: int = taken(lambda plan: plan.study.metrics.bins)
    sweeps: list[dict[str, int]] = taken(lambda plan: seed_sweeps(plan.study))
    drawing: list[str] = taken(lambda plan: plan.strategies(lambda own: own.votes or own.draws > 0))


@registry.analysis("seeds")
class Seeds(Analysis):
    position = 215
    title = "Seeds"
    needs = (
        needs.LABELS,
        Need("two models that differ only in 'seed'", lambda facts: seed_sweeps(facts.study)),
    )
    statistics: ClassVar = {
        "seed_runs": Part("compute:runs", ["scores"], RunSettings),
        "seeds": Part("compute:spread", ["seed_runs"]),
    }
    tables: ClassVar = {"seeds": Part("report:table", ["seeds"])}
    figures: ClassVar = {"seeds": Part("figure", ["seed_runs"], FigureSettings)}
    findings: ClassVar = {"seeds": "report:finding"}
