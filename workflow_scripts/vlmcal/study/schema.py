"""Every key of a study file, with its default."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from vlmcal.study.analyses import ANALYSES
from vlmcal.study.catalogue import CALIBRATORS, FORMATS, HALLUCINATION_SCORES, POOLED, STRATEGIES
from vlmcal.study.prompts import Prompts
from vlmcal.study.section import Section, one_of

JUDGE_MODELS = {"nli": "facebook/bart-large-mnli", "llm": "Qwen/Qwen3-4B-Instruct-2507"}


def _file_safe(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError(f"'{name}' becomes a file name, so use letters, digits and . _ + - only.")
    return name


def _without_repeats(values: list[str]) -> list[str]:
    return list(dict.fromkeys(values))


def _billions(size: Any) -> Any:
    written = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MB])", str(size), re.IGNORECASE)
    return float(written[1]) / (1000 if written[2] in "Mm" else 1) if written else size


Name = Annotated[str, AfterValidator(_file_safe)]
Text = Annotated[str, Field(min_length=1)]
Distinct = AfterValidator(_without_repeats)
Strategy = Annotated[str, one_of(STRATEGIES)]
Score = Annotated[str, one_of(HALLUCINATION_SCORES)]
Method = Annotated[str, one_of(CALIBRATORS)]


class Sampling(Section):
    n: PositiveInt = 20
    ablation_n: PositiveInt | None = None
    temperature: float = Field(default=0.7, gt=0)
    max_tokens: PositiveInt = 64
    cot_max_tokens: PositiveInt = 256
    filters: Annotated[str, one_of(["study", "checkpoint"])] = "study"
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: PositiveInt | None = None
    repetition_penalty: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _filters_have_one_source(self) -> Self:
        own = sorted(self.model_fields_set & {"top_p", "top_k", "repetition_penalty"})
        if self.filters == "checkpoint" and own:
            raise ValueError(f"'filters: checkpoint' would ignore '{own[0]}'. Remove one of them.")
        return self


class Verbalized(Section):
    max_tokens: PositiveInt = 256
    force_confidence: bool = False


class Runnable(Section):
    revision: Text | None = None
    dtype: Annotated[str, one_of(["auto", "bfloat16", "float16", "float32"])] = "auto"
    device: Annotated[str, one_of(["auto", "cuda", "mps", "cpu"])] = "auto"


class Model(Runnable):
    id: Text
    backend: Annotated[str, one_of(["transformers"])] = "transformers"
    lineage: Text | None = None
    size: Annotated[float, Field(gt=0), BeforeValidator(_billions)] | None = None
    sampling: Sampling | None = None
    image_splitting: bool = False
    letter_prefix: str | None = None
    batch_size: PositiveInt = 32
    fast_path: bool = True


class Dataset(Section):
    format: Annotated[str, one_of(FORMATS)] = "table"
    path: Text
    max_images: PositiveInt | None = None
    download: bool = False


class Images(Section):
    max_side: PositiveInt | None = 640


class Perturbation(Section):
    preset: Annotated[str, one_of(["hedge", "vase"])] = "hedge"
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
    kind: Annotated[str, one_of(["nli", "llm", "exact"])] = "nli"
    id: Text | None = None
    batch_size: PositiveInt = 32
    clustering: Annotated[str, one_of(["representative", "transitive"])] = "representative"


class Calibration(Section):
    methods: Annotated[list[Method], Field(min_length=1), Distinct] = CALIBRATORS
    headline: Method = "platt"
    folds: int = Field(default=5, ge=2)
    group_by: Annotated[str, one_of(["image", "question"])] = "image"


class Metrics(Section):
    bins: PositiveInt = 15
    ace_ties: Annotated[str, one_of(["share", "cut"])] = "share"
    floor_simulations: PositiveInt = 200
    ablation_simulations: int = Field(default=1000, ge=2)


class Bootstrap(Section):
    resamples: PositiveInt = 10_000


class Study(Section):
    name: Name
    note: str | None = None
    seed: int = Field(default=42, ge=0)
    data_root: Text | None = None
    models: dict[Name, Model] = Field(min_length=1)
    datasets: dict[Name, Dataset] = Field(min_length=1)
    strategies: Annotated[list[Strategy], Distinct] = Field(
        default=["swap", "sampling"], min_length=1
    )
    hallucination: Annotated[list[Score], Distinct] = Field(default=list(HALLUCINATION_SCORES))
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
    analyses: Annotated[list[Annotated[str, one_of(ANALYSES)]], Distinct] | None = None
    shards: PositiveInt = 1

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.name.lower() == "store":
            raise ValueError("name: 'store' is the record store's folder. Choose another name.")
        if POOLED in self.datasets:
            raise ValueError(f"datasets: '{POOLED}' means all data sets together. Rename it.")
        if self.calibration.headline.startswith("hac_") and not self.hallucination:
            raise ValueError("calibration.headline: a HAC method needs a 'hallucination' score.")
        return self

    def sampling_of(self, model: str) -> dict[str, Any]:
        """The study's sampling settings, under those that the model sets itself."""
        own = self.models[model].sampling
        overrides = own.model_dump(exclude_unset=True) if own else {}
        if overrides.keys() & {"top_p", "top_k", "repetition_penalty"}:
            overrides["filters"] = "study"
        return self.sampling.model_dump() | overrides

    @property
    def closed_only(self) -> bool:
        return all(STRATEGIES[strategy].rule == "readout" for strategy in self.strategies)

    @property
    def calibrators(self) -> list[str]:
        methods = dict.fromkeys([*self.calibration.methods, self.calibration.headline])
        return [m for m in methods if self.hallucination or not m.startswith("hac_")]
