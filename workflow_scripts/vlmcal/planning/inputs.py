"""Find and check the models that a study names, before any long work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vlmcal import registry
from vlmcal.engine.stored import records_folder
from vlmcal.errors import InputError
from vlmcal.judging.verdicts import verdicts_folder
from vlmcal.models.finder import ModelFinder
from vlmcal.models.precision import Precisions
from vlmcal.models.spec import JudgeSpec, ModelSpec, Pinned
from vlmcal.protocol.terms import EMBEDDER, JUDGE
from vlmcal.study.methods import JUDGE_MODELS
from vlmcal.study.schema import Study


@dataclass(frozen=True)
class Models:
    """Settings with nothing left on `auto` but the device, which a job chooses for itself."""

    vision: dict[str, ModelSpec]
    judge: JudgeSpec | None  # None if answers are matched exactly
    embedder: Pinned | None

    @property
    def revisions(self) -> dict[str, str]:
        """The revision of every model that a run loads or asks."""
        specs: dict[str, Pinned | None] = {
            **self.vision,
            JUDGE: self.judge,
            EMBEDDER: self.embedder,
        }
        return {name: spec.revision for name, spec in specs.items() if spec}


def resolve_vision(study: Study, file: Path, finder: ModelFinder) -> dict[str, ModelSpec]:
    vision = {}
    for name, model in study.all_models.items():
        with naming(file, f"{'models' if name in study.models else 'assistants'}.{name}"):
            vision[name] = finder.resolve(model, study.images.max_side)
    return vision


def resolve_models(
    study: Study, file: Path, finder: ModelFinder, precisions: Precisions, *, has_open: bool
) -> Models:
    unsettled = resolve_vision(study, file, finder)
    vision = {name: precisions.settle(spec, records_folder) for name, spec in unsettled.items()}
    judge = embedder = None
    if has_open and study.judge.kind != "exact":
        with naming(file, "judge"):
            judge = precisions.settle(_resolve_judge(study, finder), verdicts_folder)
    if has_open and any(registry.score[name].is_sampled() for name in study.hallucination):
        given = study.hallucination_scoring.embedder
        with naming(file, "hallucination_scoring.embedder"):
            embedder = Pinned(id=given.id, revision=finder.find(given.id, given.revision, "any")[0])
    return Models(vision, judge, embedder)


def _resolve_judge(study: Study, finder: ModelFinder) -> JudgeSpec:
    given, prompts = study.judge, study.prompts
    model_id = given.id or JUDGE_MODELS[given.kind]
    return JudgeSpec(
        kind=given.kind,
        id=model_id,
        revision=finder.find(model_id, given.revision, given.kind)[0],
        dtype=given.dtype,
        device=given.device,
        batch_size=given.batch_size,
        grade_prompt=prompts.judge_grade if given.kind == "llm" else "",
        cluster_prompt=prompts.judge_cluster if given.kind == "llm" else "",
    )


@contextmanager
def naming(file: Path, key: str) -> Iterator[None]:
    """Say which key of the study an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}, {key}: {error}") from None
