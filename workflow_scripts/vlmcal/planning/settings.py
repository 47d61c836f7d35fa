"""The settings that statistics, tables and figures name in their `uses`."""

from typing import TYPE_CHECKING, Any

from vlmcal.digests import file_digest
from vlmcal.locations import PUBLISHED_DECISIONS

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


def order(plan: "Plan") -> dict[str, list[str]]:
    study = plan.study
    return {"model": [*study.models], "dataset": [*study.datasets], "strategy": study.strategies}


def draws_used(plan: "Plan") -> dict[str, int]:
    return {model: plan.study.sampling_of(model)["n"] for model in plan.study.models}


def analysis_settings(plan: "Plan", names: tuple[str, ...]) -> dict[str, Any]:
    study = plan.study
    settings = study.metrics.model_dump() | {
        "seed": study.seed,
        "resamples": study.bootstrap.resamples,
        "methods": study.calibrators,
        "headline": study.calibration.headline,
        "folds": study.calibration.model_dump(include={"folds", "group_by"}),
        "hallucination": study.hallucination,
        "hac_scores": study.hac_scores,
        "failed": plan.failed,
        "rivals": study.rivals and study.rivals.model_dump(),
        "models": list(study.models),
        "order": order(plan),
        "draws": draws_used(plan),
        "sizes": {name: model.size for name, model in study.models.items()},
        "lineages": {name: model.lineage for name, model in study.models.items()},
        "margins": study.margins.model_dump(),
        "unit": study.bootstrap.unit,
        "usable_at": study.benchmark.usability.threshold,
        "readouts": study.readouts,
        "gates": study.gates.model_dump(exclude={"items"}),
        "samples": {name: dataset.sample for name, dataset in study.datasets.items()},
        "evaluated": "test"
        if "splits" in plan.results.analyses and not plan.protocol.sealed
        else "dev",
        **study.benchmark.model_dump(),
    }
    if heads := study.heads:
        settings |= heads.model_dump() | {
            "tasks": plan.tasks,
            "near_ceiling": [name for name, task in heads.tasks.items() if task.near_ceiling],
        }
    if "paper" in names:
        ids = {name: model.id for name, model in study.models.items()}
        settings["paper"] = {"ids": ids, "content": file_digest(PUBLISHED_DECISIONS)}
    return {name: settings[name] for name in names}
