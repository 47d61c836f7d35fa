"""Everything that the rules need to know, worked out once while the workflow loads."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.planning import params
from vlmcal.planning.inputs import resolve_models
from vlmcal.planning.models import PINS, ModelFinder
from vlmcal.planning.project import Project
from vlmcal.planning.protocol import locked_revisions
from vlmcal.planning.review import blank_sheets, protect_filled_sheets
from vlmcal.planning.shards import ModelJob, plan_model_jobs
from vlmcal.planning.side_jobs import plan_side_jobs
from vlmcal.provenance.code import code_digest
from vlmcal.stages.site import MEMO, Site, store_of
from vlmcal.study.analyses import FIGURES, STATISTICS, TABLES
from vlmcal.study.decision_analyses import COMPARED, PROBES
from vlmcal.study.schema import Study


class Plan:
    """Paths are relative to `folder`, the workflow's working directory."""

    statistics, probes = tuple(STATISTICS), tuple(PROBES)
    # Snakemake sees a changed param only through its own metadata. This file lies with that and is
    # an input of the first rules, so results that were copied without it are made again.
    stamp = ".snakemake/stamp"

    def __init__(self, study: Study, file: Path, results: Path, *, fetch: bool) -> None:
        self.study = study
        self.folder = results / study.name
        store = store_of(results)
        self.store = "../store" if store == results / "store" else str(store)
        if re.search(r"[{}]", self.store):
            raise InputError(f"$VLMCAL_STORE is {store}, but Snakemake allows no braces in it.")

        memo = DigestMemo(store / MEMO)
        self.project = project = Project(study, file, memo, fetch=fetch)
        self.items, self.results = project.items, project.results
        self.site = Site(store, file.parent, project.data_roots)
        if fetch:
            protect_filled_sheets(study, file, self.folder, project.verdicts)
        if fetch and project.sealed and not project.lock.events:
            raise InputError(
                f"{file} asks for a sealed test split, so its protocol must be fixed before any "
                f"model runs: vlmcal protocol lock {file}"
            )

        locked = locked_revisions(project.lock)
        finder = ModelFinder(file.parent, self.folder / PINS, locked, memo, fetch=fetch)
        has_open = any("open" in items["kind"] for items in self.items.values())
        has_open = has_open and not study.closed_only
        self.models = resolve_models(study, file, finder, has_open=has_open)
        self.protocol = project.protocol({n: m["revision"] for n, m in self.models.vision.items()})
        self.protocol.refuse_unrecorded_changes(file)
        finder.download_weights()
        self.model_jobs = plan_model_jobs(study, self.items, self.models.vision)
        self.model_jobs += plan_side_jobs(project, self.models.vision)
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

    @property
    def targets(self) -> list[str]:
        return ["scores.parquet", "report.html", *blank_sheets(self.study)]

    def questions(self, wildcards: Any) -> list[str]:
        parts = self.model_job(wildcards.digest).parts
        return [f"work/datasets/{dataset}.questions.parquet" for dataset, _ in parts]

    def images(self, wildcards: Any) -> list[str]:
        parts = self.model_job(wildcards.digest).parts
        return [f"work/images/{dataset}/shard-{shard}" for dataset, shard in parts]

    def outputs(self, purpose: str, rule: str | None = None) -> Callable[[Any], list[str]]:
        """The raw outputs of the model and the data set that a job's wildcards name, if any."""

        def files(wildcards: Any) -> list[str]:
            model = wildcards.get("model") if purpose in ("scores", "measured") else None
            return [
                self._output(job)
                for job in self.model_jobs
                if job.purpose == purpose
                and rule in (None, job.rule)
                and model in (None, job.model)
                and wildcards.get("dataset") in (None, job.parts[0][0])
            ]

        return files

    def frames(self, source: str) -> list[str]:
        """The files that hold one kind of frame."""
        models, datasets = self.study.models, self.study.datasets
        has_both_sides = "splits" in self.results.analyses
        files = {
            "photos": [f"work/datasets/{dataset}.photos.parquet" for dataset in datasets],
            "duplicates": ["work/duplicates.parquet"] if has_both_sides else [],
            "items": [f"work/labels/{dataset}.items.parquet" for dataset in datasets],
            "reviews": [f"work/labels/{dataset}.review.parquet" for dataset in datasets],
            "answers": [f"work/answers/{m}/{d}.parquet" for m in models for d in datasets],
            "clusters": ["work/clusters.parquet"] if self.study.hallucination else [],
            "scores": ["scores.parquet"],
            "measured": [f"work/timings/{model}.parquet" for model in models],
            "calibrated": [f"work/calibration/{model}.calibrated.parquet" for model in models],
            "predictions": [f"work/heads/{model}.predictions.parquet" for model in models],
            "head_fits": [f"work/heads/{model}.fits.parquet" for model in models],
            **{name: [f"work/probes/{name}/{m}.parquet" for m in models] for name in PROBES},
        }
        return files.get(source, [f"work/statistics/{source}.parquet"])

    def sources(self, statistic: str) -> list[str]:
        if statistic == "published_decisions":
            return [name for name in COMPARED if name in self.results.statistics]
        part = STATISTICS[statistic]
        return [part.source, *part.also]

    def files_of(self, sources: Iterable[str]) -> list[str]:
        return [file for source in sources for file in self.frames(source)]

    def statistic_source(self, wildcards: Any) -> list[str]:
        return self.files_of(self.sources(wildcards.statistic))

    def table_source(self, wildcards: Any) -> list[str]:
        return self.frames(TABLES[wildcards.table].source)

    def figure_source(self, wildcards: Any) -> list[str]:
        return self.frames(FIGURES[wildcards.figure].source)

    def ours_to_compare(self) -> list[str]:
        return self.files_of(params.compared(self).values())

    @cached_property
    def _by_digest(self) -> dict[str, ModelJob]:
        return {job.digest: job for job in self.model_jobs}

    def _output(self, job: ModelJob) -> str:
        return f"{self.store}/{job.rule}/{job.digest}.parquet"

    def _has(self, job: ModelJob) -> bool:
        return (self.site.store / job.rule / f"{job.digest}.parquet").exists()
