"""The slices of a study that several analyses use. Each has its own beside its declaration."""

import sys
from typing import TYPE_CHECKING

from vlmcal import registry
from vlmcal.analyses.analysis import Resampling
from vlmcal.registry import Registered
from vlmcal.study import sweeps
from vlmcal.study.methods import Margins
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

METRICS = ("ace", "ece", "auroc")  # each of which has a table or a figure of its own


def published_ids(plan: "Plan") -> dict[str, str]:
    """The id under which a paper may have each model. An import or a sweep's variant has none."""
    variants = sweeps.variants(plan.study)
    own = {name: model.id for name, model in plan.study.models.items() if name not in variants}
    return {name: own.get(name, "") for name in plan.scored_models}


class Metric(Slice):
    metric: str


class Errors(Slice):
    """How ECE and ACE are computed, with their noise floors."""

    bins: int = taken(lambda plan: plan.study.metrics.bins)
    ace_ties: str = taken(lambda plan: plan.study.metrics.ace_ties)
    floor_simulations: int = taken(lambda plan: plan.study.metrics.floor_simulations)
    seed: int = taken(lambda plan: plan.study.seed)


class PairedTests(Resampling):
    """How two cells are tested against each other."""

    bins: int = taken(lambda plan: plan.study.metrics.bins)
    floor_simulations: int = taken(lambda plan: plan.study.metrics.floor_simulations)


class WithMargins(Slice):
    margins: Margins = taken(lambda plan: plan.study.margins)


class Sizes(Slice):
    sizes: dict[str, float | None] = taken(lambda plan: plan.sizes)


class MainStrategies(Slice):
    main_strategies: list[str] = taken(lambda plan: plan.main_strategies)


class Folds(Slice):
    folds: int = taken(lambda plan: plan.study.calibration.folds)
    group_by: str = taken(lambda plan: plan.study.calibration.group_by)
    seed: int = taken(lambda plan: plan.study.seed)


class Hac(Folds):
    """How hallucination-aware calibration is fitted."""

    hallucination: list[str] = taken(lambda plan: plan.hallucination)
    hac_scores: list[str] = taken(lambda plan: plan.hac_scores)
    fitted_scores: list[str] = taken(lambda plan: plan.scores(lambda own: own.is_fitted()))

    def extensions(self) -> list[Registered]:
        return [registry.score.entry(name) for name in self.fitted_scores]


class HacErrors(Hac, Errors, MainStrategies):
    pass


class HacTests(Hac, Resampling, WithMargins, MainStrategies):
    pass


class ReplyCounts(Slice):
    order: dict[str, list[str]] = taken(lambda plan: plan.order)
    draws: dict[str, int] = taken(  # every imported draw counts
        lambda plan: dict.fromkeys(plan.scored_models, sys.maxsize) | plan.draws_used
    )
    with_spare_draws: list[str] = taken(
        lambda plan: plan.strategies(lambda own: own.has_spare_draws)
    )


class Readouts(Slice):
    readouts: dict[str, str] = taken(lambda plan: plan.study.readouts)


class Thresholds(Slice):
    thresholds: list[float] = taken(lambda plan: plan.study.metrics.thresholds)


class Deciding(Resampling):
    """How yes/no decisions get their intervals."""

    unit: str = taken(lambda plan: plan.study.bootstrap.unit)
    decision_bins: int = taken(lambda plan: plan.study.metrics.decision_bins)


class Evaluating(Deciding):
    evaluated: str = taken(lambda plan: plan.evaluated_split)


class DecisionMetrics(Deciding, Thresholds):
    floor_simulations: int = taken(lambda plan: plan.study.metrics.floor_simulations)


class Tasks(Slice):
    """The data sets of each test set of each family's head."""

    tasks: dict[str, dict[str, list[str]]] = taken(lambda plan: plan.tasks)
