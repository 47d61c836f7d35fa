"""The top level of a study file, and what follows from several of its keys together."""

from collections.abc import Collection, Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from vlmcal import registry
from vlmcal.data.entries import DatasetSpec
from vlmcal.errors import suggest
from vlmcal.names import POOLED
from vlmcal.registry import Chosen, Registered, Registry
from vlmcal.study.dataset import Dataset
from vlmcal.study.decisions import Benchmark, Duplicates, Gates, Heads, Protocol, Review, Rivals
from vlmcal.study.imports import Import, ImportedModel
from vlmcal.study.methods import (
    Bootstrap,
    Calibration,
    Conformal,
    HallucinationScoring,
    Images,
    Judge,
    Margins,
    Metrics,
    Perturbation,
    Sampling,
    SamplingKeys,
    Score,
    Strategy,
    Verbalized,
)
from vlmcal.study.model import Model
from vlmcal.study.prompts import Prompts, check_own_prompts
from vlmcal.study.section import Distinct, Name, NameOf, Section, Text, settings_of

# Formats and backends have their settings under each data set and model instead.
SET_BY_NAME: list[Registry[Any]] = [
    registry.strategy,
    registry.score,
    registry.calibrator,
    registry.analysis,
]


class Study(Section):
    name: Name
    note: str | None = None
    seed: int = Field(default=42, ge=0)
    data_root: Text | None = None
    plugins: list[Text] = []
    settings: dict[str, dict[str, Any]] = {}  # of plug-ins, by name
    models: dict[Name, Model] = {}
    assistants: dict[Name, Model] = {}
    datasets: dict[Name, Dataset] = {}
    imports: dict[Name, Import] = {}
    strategies: Annotated[list[Strategy], Distinct] = Field(
        default=["swap", "sampling"], min_length=1
    )
    hallucination: Annotated[list[Score], Distinct] = ["vase", "semantic_entropy", "radflag"]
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
    conformal: Conformal = Conformal()
    protocol: Protocol = Protocol()
    duplicates: Duplicates = Duplicates()
    review: Review | None = None
    gates: Gates = Gates()
    benchmark: Benchmark = Benchmark()
    heads: Heads | None = None
    rivals: Rivals | None = None
    analyses: Annotated[list[Annotated[str, NameOf(registry.analysis)]], Distinct] | None = None
    shards: PositiveInt = 1

    @model_validator(mode="before")
    @classmethod
    def _computes_scores_only_for_its_own_models(cls, given: Any) -> Any:
        is_imported = isinstance(given, dict) and given.get("imports") and not given.get("models")
        return {"hallucination": []} | given if is_imported else given

    @model_validator(mode="after")
    def _has_something_to_score(self) -> Self:
        if self.models or not self.imports:
            if lacking := [key for key in ("models", "datasets") if not getattr(self, key)]:
                raise ValueError(
                    " ".join(f"{key}: this key is required, with an entry." for key in lacking)
                    + " Only a study of 'imports' alone needs no models and no data sets."
                )
            return self
        if unused := [name for name in self.datasets if name not in self.imports]:
            raise ValueError(
                f"datasets.{unused[0]}: no model answers it. Add 'models', or give an import this "
                "name, so that its rows join these items."
            )
        if self.hallucination:
            raise ValueError(
                "hallucination: these scores are computed for the study's own models, and it has "
                "none. An import's columns score_NAME are used without this key, and "
                "'calibration.hac_scores' chooses among them."
            )
        if self.heads:
            raise ValueError("heads: a head reads a model's hidden states. Add 'models'.")
        return self

    @model_validator(mode="after")
    def _describes_each_imported_model_once(self) -> Self:
        described, shown = (
            self.imported_models,
            {m.label or n: n for n, m in self.all_models.items()},
        )
        for key, given in self.imports.items():
            for name, model in given.models.items():
                if model != described[name]:
                    raise ValueError(
                        f"imports.{key}.models: another import describes '{name}' otherwise. "
                        "Describe it in one of them."
                    )
                if shown.setdefault(model.label or name, name) != name:
                    raise ValueError(
                        f"imports.{key}.models: two models would both be shown as "
                        f"'{model.label or name}'. Give each a 'label' of its own."
                    )
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.name.lower() == "store":
            raise ValueError("name: 'store' is the record store's folder. Choose another name.")
        if POOLED in self.datasets:
            raise ValueError(f"datasets: '{POOLED}' means all data sets together. Rename it.")
        if POOLED in self.imports:
            raise ValueError(f"imports: '{POOLED}' means all data sets together. Rename it.")
        may_have_scores = self.hallucination or self.imports
        if (
            registry.calibrator[self.calibration.headline].uses_hallucination
            and not may_have_scores
        ):
            raise ValueError("calibration.headline: a HAC method needs a 'hallucination' score.")
        for_heads = registry.strategy.names(lambda own: own.feeds_heads)
        if self.heads and not {*for_heads} & {*self.strategies}:
            raise ValueError(
                f"heads: a head reads the pass of '{for_heads[0]}'. Add that to 'strategies'."
            )
        for name in self.review.datasets if self.review else ():
            if name in self.datasets and not self.datasets[name].definition:
                raise ValueError(f"review: the raters of '{name}' need its 'definition'. Add it.")
        if both := self.models.keys() & self.assistants.keys():
            raise ValueError(f"assistants: '{min(both)}' is also under 'models'. Keep one of them.")
        for key, names, known in self._references():
            if lacking := [name for name in names if name not in known]:
                raise ValueError(
                    f"{key}: the study has no '{lacking[0]}'. {suggest(lacking[0], known)}"
                )
        return self

    @model_validator(mode="after")
    def _its_entries_have_sound_prompts_and_labels(self) -> Self:
        shown: dict[str, str] = {}
        for name, model in self.all_models.items():
            key = f"{'models' if name in self.models else 'assistants'}.{name}"
            if model.prompts:
                check_own_prompts(model.prompts, f"{key}.prompts")
            if (other := shown.setdefault(model.label or name, key)) != key:
                raise ValueError(
                    f"{other} and {key} would both be shown as '{model.label or name}'. Give each "
                    "a 'label' of its own."
                )
        return self

    @model_validator(mode="after")
    def _its_models_can_answer(self) -> Self:
        inside = [name for name in self.hallucination if registry.score[name].looks_inside()]
        inside += ["heads"] if self.heads else []
        for name, model in self.models.items():
            backend = registry.backend[model.backend]
            if not self.strategies_of(name):
                raise ValueError(f"models.{name} ships no readout. Add 'swap' to 'strategies'.")
            if inside and not backend.gives_hidden_states:
                what = "a server" if backend.is_served else f"the {model.backend} backend"
                raise ValueError(
                    f"models.{name}: {what} gives no hidden states and scores no given text, "
                    f"which '{min(inside)}' needs. Remove one of them."
                )
            if self.readouts_of(name) and not backend.reads_options():
                raise ValueError(
                    f"models.{name}: {registry.backend.entry(model.backend)} has no "
                    f"'option_logprobs', which '{self.readouts_of(name)[0]}' needs. Remove that "
                    "from 'strategies'."
                )
        return self

    @model_validator(mode="after")
    def _its_plugins_have_their_settings(self) -> Self:
        for name, given in self.settings.items():
            kinds = [
                kind for kind in SET_BY_NAME if name in kind and not kind.entry(name).is_built_in
            ]
            takers = [kind for kind in kinds if kind[name].Settings] or kinds[:1]
            if len(takers) != 1:
                cause = (
                    "several plug-ins have"
                    if takers
                    else "no plug-in strategy, score, calibrator or analysis has"
                )
                raise ValueError(f"settings: {cause} the name '{name}'.")
            settings_of(takers[0], name, given, f"settings.{name}")
        for plugin in self.used_plugins:
            if (kind := registry.KINDS[plugin.kind]) in SET_BY_NAME:
                self.chosen(kind, [plugin.name])  # which raises if a setting is required and absent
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
        if not self.imports:  # whose scores only planning knows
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
    def labels(self) -> dict[str, str]:
        """What is shown in place of a model's key, for those that have a label."""
        models: dict[str, Model | ImportedModel] = {**self.all_models, **self.imported_models}
        return {name: model.label for name, model in models.items() if model.label}

    @property
    def sizes(self) -> dict[str, float | None]:
        """The billions of parameters of the models that it runs or describes."""
        own = {name: model.size for name, model in self.models.items()}
        return own | {name: model.size for name, model in self.imported_models.items()}

    @property
    def imported_models(self) -> dict[str, ImportedModel]:
        """The imported models that the study describes. Only their files name them all."""
        return {name: model for own in self.imports.values() for name, model in own.models.items()}

    @property
    def readouts(self) -> dict[str, str]:
        """The strategy by which each model is read in the benchmark, if the study has any."""
        usual = {model: self.readouts_of(model) for model in self.models}
        if not all(usual.values()):
            return {}
        return {name: model.readout or usual[name][0] for name, model in self.models.items()}

    @property
    def hac_scores(self) -> list[str]:
        return self.calibration.hac_scores or self.hallucination[:1]

    @property
    def closed_only(self) -> bool:
        are_readouts = all(registry.strategy[name].is_readout for name in self.strategies)
        return are_readouts and bool(self.models)

    @property
    def calibrators(self) -> list[str]:
        """Those that suit the study's own scores. The plan's also count the imported ones."""
        return self.calibrators_for(has_scores=bool(self.hallucination))

    def calibrators_for(self, *, has_scores: bool) -> list[str]:
        methods = dict.fromkeys([*self.calibration.methods, self.calibration.headline])
        return [m for m in methods if has_scores or not registry.calibrator[m].uses_hallucination]

    @property
    def main_strategies(self) -> list[str]:
        """Those that the busier figures keep: the medical paper's two, and every plug-in."""
        main = [name for name in self.strategies if registry.strategy[name].is_main]
        has_papers = any(registry.strategy.entry(name).is_built_in for name in main)
        return main if has_papers else self.strategies

    @property
    def used_plugins(self) -> list[Registered]:
        baseline = [self.heads.baseline.strategy] if self.heads and self.heads.baseline else []
        may_have_scores = bool(self.hallucination or self.imports)
        names: list[tuple[Registry[Any], Iterable[str]]] = [
            (registry.format, (dataset.format for dataset in self.datasets.values())),
            (registry.backend, (model.backend for model in self.all_models.values())),
            (registry.strategy, [*self.strategies, *baseline]),
            (registry.score, self.hallucination),
            (registry.calibrator, self.calibrators_for(has_scores=may_have_scores)),
            (registry.analysis, self.usual_analyses if self.analyses is None else self.analyses),
        ]
        entries = (kind.entry(name) for kind, own in names for name in dict.fromkeys(own))
        return [entry for entry in entries if not entry.is_built_in]

    @property
    def usual_analyses(self) -> list[str]:
        """What a study that lists none may get: the built-ins, and those of its own files."""
        return [
            entry.name
            for entry in registry.analysis.entries()
            if entry.is_built_in or (entry.source and entry.source.name in self.plugins)
        ]

    def chosen(self, kind: Registry[Any], names: Iterable[str]) -> Chosen:
        """These extensions, each with its own settings."""
        return {
            name: settings_of(kind, name, kind[name].settings_in(self), f"settings.{name}")
            if kind[name].Settings
            else {}
            for name in names
        }

    def strategies_of(self, model: str) -> list[str]:
        ships_one = self.all_models[model].release
        return [s for s in self.strategies if ships_one or not registry.strategy[s].needs_release]

    def readouts_of(self, model: str) -> list[str]:
        """The model's readouts, the one that the benchmark prefers first."""
        own = self.strategies_of(model)
        return registry.strategy.names(lambda kind: kind.is_readout and kind.name in own)

    def spec_of(self, dataset: str) -> DatasetSpec:
        """All that decides a data set's items."""
        given, heads = self.datasets[dataset], self.heads
        question = heads.shared_question if heads else None
        return DatasetSpec(
            **given.model_dump(exclude={"download", "definition", "credit", "settings"}),
            settings=settings_of(registry.format, given.format, given.settings, "settings"),
            skip_unreadable=self.images.skip_unreadable,
            name=dataset,
            seed=self.seed,
            shared=dict.fromkeys(heads.tasks, question) if heads and question else {},
        )

    def prompt_of(self, model: str, name: str) -> str:
        """A model's own wording of a prompt, or else the study's."""
        return self.all_models[model].prompts.get(name, self.prompts.text(name))

    def seed_of(self, model: str) -> int:
        """The seed of a model's draws. Items, splits, folds and resamples keep the study's."""
        own = self.all_models[model].seed
        return self.seed if own is None else own

    def sampling_of(self, model: str) -> SamplingKeys:
        """The study's sampling settings, under those that the model sets itself."""
        own = self.all_models[model].sampling
        overrides = own.model_dump(exclude_unset=True) if own else {}
        if overrides.keys() & {"top_p", "top_k", "repetition_penalty"}:
            overrides["filters"] = "study"
        return SamplingKeys(**self.sampling.model_dump() | overrides)
