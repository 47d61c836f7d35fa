"""What the report says of the study itself: its models, its data and its settings."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from vlmcal.data.entries import Snapshot
from vlmcal.imports.outputs import REPLIES
from vlmcal.imports.summary import models_of, runs_of
from vlmcal.study.slices import Slice, taken
from vlmcal.study.sweeps import own_prompts

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

ANALYSIS_KEYS = {"seed", "calibration", "metrics", "bootstrap"}
ASKING_KEYS = {"sampling", "images", "hallucination", "perturbation", "verbalized"}


class LocalModel(Slice):
    key: str
    is_assistant: bool
    id: str
    revision: str
    dtype: str
    seed: int | None  # if it is not the study's
    prompts: dict[str, str]  # those that are not the study's


class Imported(Slice):
    name: str
    models: list[str]
    files: dict[str, str]  # the digest of each


class Data(Slice):
    name: str
    format: str
    path: str
    snapshot: Snapshot | None  # if it is on the Hub


def _imports(plan: "Plan") -> list[Imported]:
    return [
        Imported(name=name, models=models_of({name: own}), files=own.files)
        for name, own in plan.imports.items()
    ]


def _datasets(plan: "Plan") -> list[Data]:
    return [
        Data(name=name, format=own.format, path=own.path, snapshot=plan.snapshots.get(name))
        for name, own in plan.study.datasets.items()
    ]


def _grades_replies(plan: "Plan") -> bool:
    """Imported confidences and logits come with their own grades or references."""
    return bool(plan.study.models) or any(run.shape == REPLIES for run in runs_of(plan.imports))


def _settings(plan: "Plan") -> dict[str, Any]:
    """The settings of asking say nothing of how imported outputs were made."""
    shown = ANALYSIS_KEYS | (ASKING_KEYS if plan.study.models else set())
    if "conformal" in plan.results.analyses:
        shown |= {"conformal"}
    return plan.study.model_dump(include=shown)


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
    imports: list[Imported] = taken(_imports)
    datasets: list[Data] = taken(_datasets)
    grades_replies: bool = taken(_grades_replies)
    judge: dict[str, str] | None = taken(_judge)
    plugin_lines: list[str] = taken(lambda plan: plan.describe_plugins())
    study: dict[str, Any] = taken(_settings)
