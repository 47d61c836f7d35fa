"""What the report says of the study itself: its models, its data and its settings."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from vlmcal.study.slices import Slice, taken
from vlmcal.study.sweeps import own_prompts

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

SHOWN_KEYS = {
    "seed",
    "sampling",
    "images",
    "hallucination",
    "perturbation",
    "verbalized",
    "calibration",
    "metrics",
    "bootstrap",
}


class LocalModel(Slice):
    key: str
    is_assistant: bool
    id: str
    revision: str
    dtype: str
    seed: int | None  # if it is not the study's
    prompts: dict[str, str]  # those that are not the study's


def _local_models(plan: "Plan") -> list[LocalModel]:
    study = plan.study
    return [
        LocalModel(
            key=name,
            is_assistant=name in study.assistants,
            **spec.model_dump(include={"id", "revision", "dtype"}),
            seed=None if study.seed_of(name) == study.seed else study.seed_of(name),
            prompts=own_prompts(study, name),
        )
        for name, spec in plan.models.vision.items()
    ]


def _repeated(plan: "Plan") -> list[list[str]]:
    """The entries of each checkpoint that has several, as they are shown."""
    by_weights = defaultdict(list)
    for name in plan.study.models:
        by_weights[plan.models.vision[name].revision].append(plan.study.labels.get(name, name))
    return [names for names in by_weights.values() if len(names) > 1]


def _judge(plan: "Plan") -> dict[str, str] | None:
    judge = plan.models.judge
    return judge.model_dump(include={"kind", "id", "revision"}) if judge else None


class Account(Slice):
    entries: int = taken(lambda plan: len(plan.scored_models))
    repeated: list[list[str]] = taken(_repeated)
    models: list[LocalModel] = taken(_local_models)
    judge: dict[str, str] | None = taken(_judge)
    plugin_lines: list[str] = taken(lambda plan: plan.describe_plugins())
    study: dict[str, Any] = taken(lambda plan: plan.study.model_dump(include=SHOWN_KEYS))
