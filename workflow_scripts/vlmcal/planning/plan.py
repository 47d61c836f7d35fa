"""Everything that the rules need to know, worked out once while the workflow loads."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from vlmcal.engine.finished import was_lost
from vlmcal.planning.cluster import Cluster
from vlmcal.planning.inputs import Models
from vlmcal.planning.protocol import Protocol
from vlmcal.planning.results import Results
from vlmcal.planning.review import blank_sheets
from vlmcal.planning.shards import ModelJob
from vlmcal.planning.tasks import Tasks
from vlmcal.stages.site import Site
from vlmcal.study.analyses import STATISTICS
from vlmcal.study.catalogue import PROBE, SAMPLED_SCORES
from vlmcal.study.decision_analyses import COMPARED, PROBES
from vlmcal.study.schema import Study


class Plan(BaseModel):
    """Paths are relative to `folder`, the workflow's working directory.

    A job on a compute node reads the plan as JSON, without the items, and so touches no data.
    """

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    study: Study
    file: Path
    folder: Path
    site: Site
    cluster: Cluster | None
    contents: dict[str, dict[str, str]]  # each data set's digests, without and with its labels
    origins: dict[str, str]  # what the named groups of each data set begin with
    failed: dict[str, int]  # items skipped, because their image is unreadable
    verdicts: str  # the digest of the labels that a person has settled
    tasks: Tasks
    results: Results
    protocol: Protocol
    models: Models
    model_jobs: list[ModelJob]
    items: dict[str, pl.DataFrame] = Field(default={}, exclude=True)

    def frozen(self) -> str:
        return self.model_dump_json(exclude_unset=True)

    @property
    def store(self) -> str:
        beside = self.site.store == self.folder.parent / "store"
        return "../store" if beside else str(self.site.store)

    @property
    def judge_rule(self) -> str:
        return "llm_judge" if self.models.judge["kind"] == "llm" else "judge"

    @property
    def targets(self) -> list[str]:
        # Snakemake makes a missing input again only if a later job has to run, so these are named.
        lost = [self.output_of(job) for job in self.model_jobs if was_lost(self.stored_output(job))]
        return [*self.result_files, *blank_sheets(self.study), *lost]

    @property
    def result_files(self) -> list[str]:
        fits_heads = self.results.reads("predictions") or self.results.reads("head_fits")
        heads = [f"heads/{model}" for model in self.study.models] if fits_heads else []
        return ["scores.parquet", "report.html", *self._shown, *heads]

    def spec_of(self, dataset: str) -> dict[str, Any]:
        """All that a stage needs to read a data set's items as planning did."""
        origin = {"origin": self.origins[dataset]} if dataset in self.origins else {}
        return self.study.spec_of(dataset) | origin

    def model_job(self, digest: str) -> ModelJob:
        return self._by_digest[digest]

    def output_of(self, job: ModelJob) -> str:
        return f"{self.store}/{job.rule}/{job.digest}.parquet"

    def stored_output(self, job: ModelJob) -> Path:
        return self.site.store / job.rule / f"{job.digest}.parquet"

    def is_finished(self, job: ModelJob) -> bool:
        return self.stored_output(job).exists()

    def frames(self, source: str) -> list[str]:
        """The files that hold one kind of frame."""
        models, datasets = self.study.models, self.study.datasets
        scores, rivals = set(self.study.hallucination), self.study.rivals
        has_both_sides = "splits" in self.results.analyses
        files = {
            "photos": [f"work/datasets/{dataset}.photos.parquet" for dataset in datasets],
            "duplicates": ["work/duplicates.parquet"] if has_both_sides else [],
            "items": [f"work/labels/{dataset}.items.parquet" for dataset in datasets],
            "reviews": [f"work/labels/{dataset}.review.parquet" for dataset in datasets],
            "answers": [f"work/answers/{m}/{d}.parquet" for m in models for d in datasets],
            "clusters": ["work/clusters.parquet"] if scores & {*SAMPLED_SCORES} else [],
            "states": [f"work/states/{m}.parquet" for m in models] if PROBE in scores else [],
            "scores": ["scores.parquet"],
            "measured": [f"work/timings/{model}.parquet" for model in models],
            "rival_replies": [f"work/rivals/{m}.parquet" for m in rivals.models] if rivals else [],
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

    @property
    def _shown(self) -> list[str]:
        tables = (f"tables/{t}.{end}" for t in self.results.tables for end in ("csv", "md", "tex"))
        figures = self.results.figures
        return [*tables, *(f"figures/{f}.{end}" for f in figures for end in ("png", "pdf", "csv"))]

    @cached_property
    def _by_digest(self) -> dict[str, ModelJob]:
        return {job.digest: job for job in self.model_jobs}
