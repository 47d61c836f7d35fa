"""Everything that the rules need to know, worked out once while the workflow loads."""

import json
import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.planning import params
from vlmcal.planning.inputs import load_datasets, naming, resolve_models
from vlmcal.planning.models import ModelFinder
from vlmcal.planning.results import choose_results
from vlmcal.planning.shards import ModelJob, plan_model_jobs
from vlmcal.provenance.code import code_digest
from vlmcal.stages.site import Site
from vlmcal.study.analyses import FIGURES, STATISTICS, TABLES
from vlmcal.study.loading import data_roots
from vlmcal.study.schema import Study


class Plan:
    """Paths are relative to `folder`, the workflow's working directory."""

    statistics = tuple(STATISTICS)
    # Snakemake sees a changed param only through its own metadata. This file lies with that and is
    # an input of the first rules, so results that were copied without it are made again.
    stamp = ".snakemake/stamp"

    def __init__(self, study: Study, file: Path, results: Path, *, fetch: bool) -> None:
        self.study = study
        self.folder = results / study.name
        store = Path(os.environ.get("VLMCAL_STORE") or results / "store").expanduser().resolve()
        self.store = "../store" if store == results / "store" else str(store)
        if re.search(r"[{}]", self.store):
            raise InputError(f"$VLMCAL_STORE is {store}, but Snakemake allows no braces in it.")
        self.site = Site(store, file.parent, data_roots(study, file.parent))

        memo = DigestMemo(self.site.memo)
        self.items = load_datasets(study, file, self.site.data_roots, memo, fetch=fetch)
        with naming(file, "analyses"):
            self.results = choose_results(study)
        finder = ModelFinder(file.parent, self.folder / "pins.json", memo, fetch=fetch)
        has_open = any("open" in items["kind"] for items in self.items.values())
        has_open = has_open and not study.closed_only
        self.models = resolve_models(study, file, finder, has_open=has_open)
        self.model_jobs = plan_model_jobs(study, self.items, self.models.vision)
        memo.save()

    def job(self, rule: str, stage: str | None = None) -> Callable[[Any], str]:
        """A rule's one param: its name, wildcards, slice of the study and code digest."""

        def describe(wildcards: Any) -> str:
            names = dict(wildcards.items())
            settings, plug_ins = getattr(params, stage or rule)(self, **names)
            module = f"vlmcal.stages.{stage or rule}"
            job = {"rule": rule, "stage": module, "wildcards": names, "params": settings}
            return json.dumps(job | {"code_digest": code_digest([module, *plug_ins])})

        return describe

    def unfinished(self, rule: str) -> str:
        """A pattern for the digests that the store lacks.

        Finished outputs match no rule. Nothing that Snakemake remembers or notices can then
        schedule their job again, or delete them under another run that shares the store.
        """
        missing = {job.digest for job in self.model_jobs if job.rule == rule and not self._has(job)}
        return "|".join(sorted(missing)) or "none"

    def model_job(self, digest: str) -> ModelJob:
        return self._by_digest[digest]

    def questions(self, wildcards: Any) -> str:
        return f"work/datasets/{self.model_job(wildcards.digest).dataset}.questions.parquet"

    def images(self, wildcards: Any) -> str:
        job = self.model_job(wildcards.digest)
        return f"work/images/{job.dataset}/shard-{job.shard}"

    def outputs(self, wildcards: Any) -> list[str]:
        wanted = (wildcards.model, wildcards.dataset)
        return [self._output(job) for job in self.model_jobs if (job.model, job.dataset) == wanted]

    def frames(self, source: str) -> list[str]:
        """The files that hold one kind of frame."""
        models, datasets = self.study.models, self.study.datasets
        files = {
            "items": [f"work/datasets/{dataset}.items.parquet" for dataset in datasets],
            "answers": [f"work/answers/{m}/{d}.parquet" for m in models for d in datasets],
            "clusters": ["work/clusters.parquet"] if self.study.hallucination else [],
            "scores": ["scores.parquet"],
            "calibrated": [f"work/calibration/{model}.calibrated.parquet" for model in models],
        }
        return files.get(source, [f"work/statistics/{source}.parquet"])

    def statistic_source(self, wildcards: Any) -> list[str]:
        return self.frames(STATISTICS[wildcards.statistic].source)

    def table_source(self, wildcards: Any) -> list[str]:
        return self.frames(TABLES[wildcards.table].source)

    def figure_source(self, wildcards: Any) -> list[str]:
        return self.frames(FIGURES[wildcards.figure].source)

    def ours_to_compare(self) -> list[str]:
        return [file for name in params.compared(self).values() for file in self.frames(name)]

    @cached_property
    def _by_digest(self) -> dict[str, ModelJob]:
        return {job.digest: job for job in self.model_jobs}

    def _output(self, job: ModelJob) -> str:
        return f"{self.store}/{job.rule}/{job.digest}.parquet"

    def _has(self, job: ModelJob) -> bool:
        return (self.site.store / job.rule / f"{job.digest}.parquet").exists()
