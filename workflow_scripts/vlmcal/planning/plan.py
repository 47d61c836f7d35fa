"""Everything that the rules need to know, worked out once while the workflow loads."""

import json
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from vlmcal import registry
from vlmcal.analyses import catalogue
from vlmcal.calibration.setup import Setup
from vlmcal.data.entries import DatasetSpec, Snapshot
from vlmcal.digests import digest
from vlmcal.engine.finished import was_lost
from vlmcal.imports.summary import Summary, models_of, runs_of, scores_of, strategies_of
from vlmcal.names import SHARING_RULES
from vlmcal.planning.cluster import Cluster
from vlmcal.planning.inputs import Models
from vlmcal.planning.loads import Load, plan_loads
from vlmcal.planning.results import Results
from vlmcal.planning.shards import ModelJob
from vlmcal.planning.tasks import Tasks
from vlmcal.protocol.corrections import CorrectionsSummary
from vlmcal.protocol.review import blank_sheets
from vlmcal.protocol.standing import Protocol
from vlmcal.provenance.plugins import PluginRecord, describe
from vlmcal.scores.score import Score
from vlmcal.site import Site
from vlmcal.strategies.strategy import Strategy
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
    skipped: dict[str, dict[str, int]] = {}  # for each reason in a data set's `skip`
    snapshots: dict[str, Snapshot] = {}  # of the data sets on the Hub
    verdicts: str  # the digest of the labels that a person has settled
    corrections: CorrectionsSummary = CorrectionsSummary()  # of the judge's verdicts
    imports: dict[str, Summary] = {}
    tasks: Tasks
    results: Results
    protocol: Protocol
    models: Models
    model_jobs: list[ModelJob]
    loads: list[Load] = []  # the unfinished model jobs that the rule `ask` does together
    alone: list[str] = []  # the rules whose jobs each load the model for themselves instead
    plugins: list[PluginRecord]  # as they were when the study was planned, and held to its lock
    items: dict[str, pl.DataFrame] = Field(default={}, exclude=True)
    stand_ins: list[str] = []  # the data sets that are not here, in a plan made for estimates

    def frozen(self) -> str:
        return self.model_dump_json(exclude_unset=True)

    @classmethod
    def thawed(cls, frozen: bytes) -> Self:
        """The study's plug-ins are loaded first, because its names are checked against them."""
        stored = json.loads(frozen)
        registry.load_files(stored["study"].get("plugins", []), Path(stored["file"]).parent)
        return cls.model_validate_json(frozen)

    @property
    def store(self) -> str:
        beside = self.site.store == self.folder.parent / "store"
        return "../store" if beside else str(self.site.store)

    @property
    def judge_rule(self) -> str:
        return "llm_judge" if self.models.judge and self.models.judge.kind == "llm" else "judge"

    @property
    def grader(self) -> str:
        """The digest of all that makes the judge another one."""
        judge = self.models.judge
        return digest(judge and [judge.kind, judge.revision, judge.grade_prompt])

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

    @property
    def scored_models(self) -> list[str]:
        """The models that have rows in scores.parquet: the local ones, and then the imported."""
        return [*self.study.models, *models_of(self.imports)]

    @property
    def scored_datasets(self) -> list[str]:
        return list(dict.fromkeys([*self.study.datasets, *self.imports]))

    @property
    def scored_strategies(self) -> list[str]:
        own = self.study.strategies if self.study.models else []
        return list(dict.fromkeys([*own, *strategies_of(self.imports)]))

    @property
    def main_strategies(self) -> list[str]:
        """Those that the busier figures keep, which include every imported one."""
        own = self.study.main_strategies if self.study.models else []
        return list(dict.fromkeys([*own, *strategies_of(self.imports)]))

    @property
    def hallucination(self) -> list[str]:
        """The hallucination scores that any model has, whether computed or imported."""
        return list(dict.fromkeys([*self.study.hallucination, *scores_of(self.imports)]))

    @property
    def hac_scores(self) -> list[str]:
        return self.study.calibration.hac_scores or self.hallucination[:1]

    @property
    def calibrators(self) -> list[str]:
        return self.study.calibrators_for(has_scores=bool(self.hallucination))

    @property
    def sizes(self) -> dict[str, float | None]:
        """Each scored model's billions of parameters, where the study gives them."""
        return {name: self.study.sizes.get(name) for name in self.scored_models}

    @property
    def calibrated_imports(self) -> list[str]:
        """The imported models that have any item outside a sealed test split."""
        runs = runs_of(self.imports)
        shown = (run for run in runs if not (self.protocol.sealed and run.splits == ["test"]))
        return list(dict.fromkeys(run.model for run in shown))

    @property
    def order(self) -> dict[str, list[str]]:
        """The order in which every table has its rows."""
        return {
            "model": self.scored_models,
            "dataset": self.scored_datasets,
            "strategy": self.scored_strategies,
        }

    @property
    def draws_used(self) -> dict[str, int]:
        return {model: self.study.sampling_of(model).n for model in self.study.models}

    @property
    def evaluated_split(self) -> str:
        is_tested = self.has_both_sides and not self.protocol.sealed
        return "test" if is_tested else "dev"

    @property
    def has_both_sides(self) -> bool:
        """Whether the study has a test split, and another to fit on."""
        return "duplicates" in self.results.statistics

    @property
    def has_sampled_scores(self) -> bool:
        return bool(self.scores(lambda own: own.is_sampled()))

    @property
    def fitted_hac_scores(self) -> list[str]:
        fitted = self.scores(lambda own: own.is_fitted())
        return [name for name in self.hac_scores if name in fitted]

    def import_rule(self, name: str) -> str:
        is_judged = self.imports[name].needs_judge and self.models.judge
        return "judge_import" if is_judged else "import_outputs"

    def joined_items(self, name: str) -> list[str]:
        """The file of the items that an import's rows join, if there is one."""
        return [f"work/labels/{name}.items.parquet"] if name in self.study.datasets else []

    def strategies(self, where: Callable[[type[Strategy]], bool]) -> list[str]:
        return [name for name in self.study.strategies if where(registry.strategy[name])]

    def scores(self, where: Callable[[type[Score]], bool]) -> list[str]:
        return [name for name in self.study.hallucination if where(registry.score[name])]

    def spec_of(self, dataset: str) -> DatasetSpec:
        """All that a stage needs to read a data set's items as planning did."""
        settled = {"origin": self.origins.get(dataset), "snapshot": self.snapshots.get(dataset)}
        return self.study.spec_of(dataset).model_copy(update=settled)

    def setup_of(self, model: str) -> Setup:
        """What a model's heads are fitted under."""
        (strategy,) = self.strategies(lambda own: own.feeds_heads)
        return Setup.of(self.models.vision[model], self.study.prompt_of(model, strategy))

    def plugin(self, registered: registry.Registered) -> PluginRecord:
        return {(own["kind"], own["name"]): own for own in self.plugins}[
            registered.kind, registered.name
        ]

    def describe_plugins(self) -> list[str]:
        return list(map(describe, self.plugins))

    def jobs_for(
        self,
        purpose: str,
        *,
        rule: str | None = None,
        model: str | None = None,
        dataset: str | None = None,
    ) -> list[ModelJob]:
        return [
            job
            for job in self.model_jobs
            if job.purpose == purpose
            and rule in (None, job.rule)
            and model in (None, job.model)
            and dataset in (None, job.parts[0][0])
        ]

    def raw_outputs(self, purpose: str, **which: str) -> list[str]:
        """The outputs in the store of the model jobs that `jobs_for` finds."""
        return list(map(self.output_of, self.jobs_for(purpose, **which)))

    def model_job(self, digest: str) -> ModelJob:
        return self._by_digest[digest]

    def with_loads(self, alone: Collection[str] = ()) -> Self:
        """The plan, with its loads worked out from what the store holds now."""
        sharing = [rule for rule in SHARING_RULES if rule not in alone]
        jobs = (job for job in self._by_digest.values() if job.rule in sharing)
        loads = plan_loads(job for job in jobs if not self.is_finished(job))
        apart = [rule for rule in SHARING_RULES if rule in alone]
        return self.model_copy(update={"loads": loads, "alone": apart})

    def jobs_of(self, digest: str) -> list[ModelJob]:
        """The model jobs of the load with this digest, or else the one model job that has it."""
        load = next((load for load in self.loads if load.digest == digest), None)
        return list(map(self.model_job, load.jobs if load else [digest]))

    def load_of(self, job: ModelJob) -> Load | None:
        """None if the job is finished, or loads its model for itself."""
        return next((load for load in self.loads if job.digest in load.jobs), None)

    def output_of(self, job: ModelJob) -> str:
        return f"{self.store}/{job.rule}/{job.digest}.parquet"

    def stored_output(self, job: ModelJob) -> Path:
        return self.site.store / job.rule / f"{job.digest}.parquet"

    def is_finished(self, job: ModelJob) -> bool:
        return self.stored_output(job).exists()

    def frames(self, source: str) -> list[str]:
        """The files that hold one kind of frame."""
        models, datasets = self.study.models, self.study.datasets
        rivals = self.study.rivals.models if self.study.rivals else []
        is_fitted = self.scores(lambda own: own.is_fitted())
        files = {
            "photos": [f"work/datasets/{dataset}.photos.parquet" for dataset in datasets],
            "duplicates": ["work/duplicates.parquet"] if self.has_both_sides else [],
            "items": [f"work/labels/{dataset}.items.parquet" for dataset in datasets],
            "reviews": [f"work/labels/{dataset}.review.parquet" for dataset in datasets],
            "answers": [f"work/answers/{m}/{d}.parquet" for m in models for d in datasets],
            "clusters": ["work/clusters.parquet"] if self.has_sampled_scores else [],
            "states": [f"work/states/{m}.parquet" for m in models] if is_fitted else [],
            "scores": ["scores.parquet"],
            "measured": [f"work/timings/{model}.parquet" for model in models],
            "rival_replies": [f"work/rivals/{m}.parquet" for m in rivals],
            "calibrated": [f"work/calibration/{model}.calibrated.parquet" for model in models],
            "predictions": [f"work/heads/{model}.predictions.parquet" for model in models],
            "head_fits": [f"work/heads/{model}.fits.parquet" for model in models],
        }
        imported = {
            frame: [f"work/imports/{name}.{frame}.parquet" for name in self.imports]
            for frame in ("scores", "items", "answers")
        }
        files["imported"] = imported["scores"]
        files |= {f"all_{frame}": files[frame] + imported[frame] for frame in ("items", "answers")}
        files["judged"] = ["work/judged.parquet"] if models else []
        is_judged = "judge_check" in self.results.analyses
        for frame, ending, is_made in [
            ("verdicts", "verdicts", is_judged),
            ("unused_corrections", "unused", is_judged),
            ("overridden", "overridden", is_judged and self.corrections.overrides),
        ]:
            files[frame] = [f"work/corrections.{ending}.parquet"] if is_made else []
        if self.calibrated_imports:
            files["calibrated"].append("work/calibration/imported/all.calibrated.parquet")
        if source in catalogue.statistics_of("probe"):
            return [f"work/probes/{source}/{model}.parquet" for model in models]
        return files.get(source, [f"work/statistics/{source}.parquet"])

    def sources(self, statistic: str) -> list[str]:
        """The frames that a statistic reads."""
        return catalogue.find("statistics", statistic).sources(self)

    def inputs_of(self, kind: catalogue.Kind, name: str) -> list[str]:
        """The files that a statistic, table or figure reads, as its analysis declares them."""
        return self.files_of(catalogue.find(kind, name).sources(self))

    def count_files(self, sources: Iterable[str]) -> dict[str, int]:
        return {source: len(self.frames(source)) for source in sources}

    def files_of(self, sources: Iterable[str]) -> list[str]:
        return [file for source in sources for file in self.frames(source)]

    @property
    def _shown(self) -> list[str]:
        tables = (f"tables/{t}.{end}" for t in self.results.tables for end in ("csv", "md", "tex"))
        figures = self.results.figures
        return [*tables, *(f"figures/{f}.{end}" for f in figures for end in ("png", "pdf", "csv"))]

    @cached_property
    def _by_digest(self) -> dict[str, ModelJob]:
        """Entries that ask the same have one job between them, which is the first one's."""
        jobs: dict[str, ModelJob] = {}
        for job in self.model_jobs:
            jobs.setdefault(job.digest, job)
        return jobs
