"""Every key of a study file, with its default."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from vlmcal.errors import suggest
from vlmcal.study.analyses import ANALYSES
from vlmcal.study.catalogue import (
    CALIBRATORS,
    HALLUCINATION_SCORES,
    POOLED,
    PROBE,
    READOUTS,
    RELEASED,
    SAMPLED_SCORES,
    STRATEGIES,
)
from vlmcal.study.dataset import Dataset
from vlmcal.study.decisions import Benchmark, Duplicates, Gates, Heads, Protocol, Review, Rivals
from vlmcal.study.model import Model, Runnable, Sampling
from vlmcal.study.prompts import Prompts
from vlmcal.study.section import Distinct, Name, OneOf, Section, Share, Text, Threshold

JUDGE_MODELS = {"nli": "facebook/bart-large-mnli", "llm": "Qwen/Qwen3-4B-Instruct-2507"}


Strategy = Annotated[str, OneOf(STRATEGIES)]
Score = Annotated[str, OneOf(HALLUCINATION_SCORES)]
Method = Annotated[str, OneOf(CALIBRATORS)]


class Verbalized(Section):
    max_tokens: PositiveInt = 256
    force_confidence: bool = False


class Images(Section):
    max_side: PositiveInt | None = 640
    skip_unreadable: bool = False


class Perturbation(Section):
    preset: Annotated[str, OneOf(["hedge", "vase"])] = "hedge"
    views: PositiveInt = 10


class Embedder(Section):
    id: Text = "sentence-transformers/all-MiniLM-L6-v2"
    revision: Text | None = None


class HallucinationScoring(Section):
    clean_draws: PositiveInt = 10
    alpha: float = Field(default=1.0, ge=0)
    similarity: float = Field(default=0.85, gt=0, le=1)
    embedder: Embedder = Embedder()


class Judge(Runnable):
    kind: Annotated[str, OneOf(["nli", "llm", "exact"])] = "nli"
    id: Text | None = None
    batch_size: PositiveInt = 32
    clustering: Annotated[str, OneOf(["representative", "transitive"])] = "representative"


class Calibration(Section):
    methods: Annotated[list[Method], Field(min_length=1), Distinct] = CALIBRATORS
    headline: Method = "platt"
    hac_scores: Annotated[list[Score], Field(min_length=1), Distinct] | None = None
    folds: int = Field(default=5, ge=2)
    group_by: Annotated[str, OneOf(["image", "question"])] = "image"


class Metrics(Section):
    bins: PositiveInt = 15
    ace_ties: Annotated[str, OneOf(["share", "cut"])] = "share"
    floor_simulations: PositiveInt = 200
    ablation_simulations: int = Field(default=1000, ge=2)
    decision_bins: PositiveInt = 10
    thresholds: Annotated[list[Threshold], Field(min_length=1), Distinct] = [0.9, 0.95]


class Margins(Section):
    auroc: Share = 0.02
    brier: Share = 0.01
    aurc: Share = 0.01


class Bootstrap(Section):
    resamples: PositiveInt = 10_000
    unit: Annotated[str, OneOf(["image", "item"])] = "image"


class Study(Section):
    name: Name
    note: str | None = None
    seed: int = Field(default=42, ge=0)
    data_root: Text | None = None
    models: dict[Name, Model] = Field(min_length=1)
    assistants: dict[Name, Model] = {}
    datasets: dict[Name, Dataset] = Field(min_length=1)
    strategies: Annotated[list[Strategy], Distinct] = Field(
        default=["swap", "sampling"], min_length=1
    )
    hallucination: Annotated[list[Score], Distinct] = Field(default=SAMPLED_SCORES)
    sampling: Sampling = Sampling()
    verbalized: Verbalized = Verbalized()
    prompts: Prompts = Prompts()
    images: Images = Images()
    perturbation: Perturbation = Perturbation()
    hallucination_scoring: HallucinationScoring = HallucinationScoring()
    judge: Judge = Judge()
    calibration: Calibration = Calibration()
    metrics: Metrics = Metrics()
    bootstrap: Bootstrap = Bootstrap()
    margins: Margins = Margins()
    protocol: Protocol = Protocol()
    duplicates: Duplicates = Duplicates()
    review: Review | None = None
    gates: Gates = Gates()
    benchmark: Benchmark = Benchmark()
    heads: Heads | None = None
    rivals: Rivals | None = None
    analyses: Annotated[list[Annotated[str, OneOf(ANALYSES)]], Distinct] | None = None
    shards: PositiveInt = 1

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.name.lower() == "store":
            raise ValueError("name: 'store' is the record store's folder. Choose another name.")
        if POOLED in self.datasets:
            raise ValueError(f"datasets: '{POOLED}' means all data sets together. Rename it.")
        if self.calibration.headline.startswith("hac_") and not self.hallucination:
            raise ValueError("calibration.headline: a HAC method needs a 'hallucination' score.")
        if self.heads and "swap" not in self.strategies:
            raise ValueError("heads: a head reads the pass of 'swap'. Add that to 'strategies'.")
        for name in (name for name in self.models if not self.strategies_of(name)):
            raise ValueError(f"models.{name} ships no readout. Add 'swap' to 'strategies'.")
        inside = [
            *({PROBE, "image_contrast"} & {*self.hallucination}),
            *["heads"] * bool(self.heads),
        ]
        for name in (name for name, m in self.models.items() if inside and m.backend == "openai"):
            raise ValueError(
                f"models.{name}: a server gives no hidden states and scores no given text, "
                f"which '{min(inside)}' needs. Remove one of them."
            )
        for name in self.review.datasets if self.review else ():
            if name in self.datasets and not self.datasets[name].definition:
                raise ValueError(f"review: the raters of '{name}' need its 'definition'. Add it.")
        for name in self.models.keys() & self.assistants.keys():
            raise ValueError(f"assistants: '{name}' is also under 'models'. Keep one of them.")
        for key, names, known in self._references():
            for name in (name for name in names if name not in known):
                raise ValueError(f"{key}: the study has no '{name}'. {suggest(name, known)}")
        return self

    def _references(self) -> Iterator[tuple[str, Collection[str], Collection[str]]]:
        """Each key that names another part of the study, its names, and the names that exist."""
        benchmark, heads = self.benchmark, self.heads
        for name, model in self.models.items():
            yield (
                f"models.{name}.readout",
                [model.readout] if model.readout else [],
                self.strategies,
            )
        yield "calibration.hac_scores", self.calibration.hac_scores or [], self.hallucination
        for name, pair in benchmark.comparisons.items():
            yield f"benchmark.comparisons.{name}", pair, self.models
        yield "benchmark.equal_readouts", benchmark.equal_readouts or [], benchmark.comparisons
        if benchmark.incumbent:
            yield "benchmark.incumbent", [benchmark.incumbent.model], self.models
        if self.rivals:
            yield "rivals.models", self.rivals.models, self.all_models
        if self.review:
            yield "review.model", [self.review.model], self.all_models
            yield "review.datasets", self.review.datasets, self.datasets
        for name, task in heads.tasks.items() if heads else ():
            for named in (task.test or [], *task.secondary.values()):
                yield f"heads.tasks.{name}", named, self.datasets
        if heads and heads.chain:
            yield "heads.chain", [heads.chain.gate, heads.chain.then], heads.tasks
        if heads and heads.baseline:
            yield "heads.baseline", [heads.baseline.model], self.all_models

    @property
    def all_models(self) -> dict[str, Model]:
        return self.models | self.assistants

    @property
    def readouts(self) -> dict[str, str]:
        """The strategy by which each model is read in the benchmark, if the study has any."""
        usual = {m: [s for s in READOUTS if s in self.strategies_of(m)] for m in self.models}
        if not all(usual.values()):
            return {}
        return {name: model.readout or usual[name][0] for name, model in self.models.items()}

    @property
    def hac_scores(self) -> list[str]:
        return self.calibration.hac_scores or self.hallucination[:1]

    def strategies_of(self, model: str) -> list[str]:
        return [s for s in self.strategies if s != RELEASED or self.all_models[model].release]

    def spec_of(self, dataset: str) -> dict[str, Any]:
        """All that decides a data set's items."""
        heads = self.heads
        shared = dict.fromkeys(heads.tasks, heads.shared_question) if heads else {}
        given = self.datasets[dataset].model_dump(exclude={"download", "definition"})
        shared = {family: question for family, question in shared.items() if question}
        given |= {"skip_unreadable": self.images.skip_unreadable}
        return given | {"name": dataset, "seed": self.seed, "shared": shared}

    def sampling_of(self, model: str) -> dict[str, Any]:
        """The study's sampling settings, under those that the model sets itself."""
        own = self.all_models[model].sampling
        overrides = own.model_dump(exclude_unset=True) if own else {}
        if overrides.keys() & {"top_p", "top_k", "repetition_penalty"}:
            overrides["filters"] = "study"
        return self.sampling.model_dump() | overrides

    @property
    def closed_only(self) -> bool:
        return set(self.strategies) <= set(READOUTS)

    @property
    def calibrators(self) -> list[str]:
        methods = dict.fromkeys([*self.calibration.methods, self.calibration.headline])
        return [m for m in methods if self.hallucination or not m.startswith("hac_")]
