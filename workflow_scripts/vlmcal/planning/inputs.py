"""Load and check everything that a study names, before any long work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.data.datasets import load_counting_failures, locate
from vlmcal.data.downloads import download_dataset, instructions
from vlmcal.data.memo import DigestMemo
from vlmcal.engine.stored import records_folder
from vlmcal.errors import InputError
from vlmcal.judging.verdicts import verdicts_folder
from vlmcal.paths import with_home
from vlmcal.planning.models import ModelFinder
from vlmcal.planning.precision import Precisions
from vlmcal.planning.terms import EMBEDDER, JUDGE
from vlmcal.study.catalogue import SAMPLED_SCORES
from vlmcal.study.dataset import Dataset
from vlmcal.study.schema import JUDGE_MODELS, Study


@dataclass(frozen=True)
class Models:
    """Settings with nothing left on `auto` but the device, which a job chooses for itself."""

    vision: dict[str, dict[str, Any]]
    judge: dict[str, Any]
    embedder: dict[str, Any] | None

    @property
    def revisions(self) -> dict[str, str]:
        """The revision of every model that a run loads or asks."""
        specs = self.vision | {JUDGE: self.judge, EMBEDDER: self.embedder or {}}
        return {name: spec["revision"] for name, spec in specs.items() if "revision" in spec}


def load_datasets(
    study: Study, file: Path, roots: list[Path], memo: DigestMemo, *, fetch: bool
) -> tuple[dict[str, pl.DataFrame], dict[str, int]]:
    """Each data set's items, and how many it skipped. What is wrong with any is told together."""
    items, failed, problems = {}, {}, []
    for name, dataset in study.datasets.items():
        try:
            path = _find(dataset, roots, fetch)
            items[name], failed[name] = load_counting_failures(study.spec_of(name), path, memo)
            if study.closed_only and "closed" not in items[name]["kind"]:
                raise InputError(
                    f"no answer here is yes or no, which {' and '.join(study.strategies)} need. "
                    "Add 'sampling' to 'strategies'."
                )
        except InputError as error:
            problems.append(f"{file}, datasets.{name}: {error}")
    if problems:
        raise InputError("\n".join(problems))
    return items, failed


def resolve_vision(study: Study, file: Path, finder: ModelFinder) -> dict[str, dict[str, Any]]:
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
    judge: dict[str, Any] = {"kind": "exact"}
    if has_open and study.judge.kind != "exact":
        judge = study.judge.model_dump(exclude={"clustering"})
        judge |= {"id": judge["id"] or JUDGE_MODELS[judge["kind"]]}
        with naming(file, "judge"):
            judge["revision"], _ = finder.find(judge["id"], judge["revision"], judge["kind"])
        judge = precisions.settle(judge, verdicts_folder)
        if judge["kind"] == "llm":
            judge["grade_prompt"] = study.prompts.judge_grade
            judge["cluster_prompt"] = study.prompts.judge_cluster

    embedder = None
    if has_open and set(study.hallucination) & set(SAMPLED_SCORES):
        embedder = study.hallucination_scoring.embedder.model_dump()
        with naming(file, "hallucination_scoring.embedder"):
            embedder["revision"], _ = finder.find(embedder["id"], embedder["revision"], "embedder")
    return Models(vision, judge, embedder)


@contextmanager
def naming(file: Path, key: str) -> Iterator[None]:
    """Say which key of the study an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}, {key}: {error}") from None


def _find(dataset: Dataset, roots: list[Path], fetch: bool) -> Path:
    try:
        return locate(dataset.path, roots)
    except InputError as error:
        if not (dataset.download and fetch):
            raise InputError(f"{error}{instructions(dataset.format)}") from None
    return download_dataset(dataset.format, roots[0] / with_home(dataset.path))
