"""The keys that say how models are asked, and how their answers are judged and scored.

The defaults name built-ins one by one, so that installing a plug-in changes none of them.
"""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from vlmcal import registry
from vlmcal.study.section import Distinct, NameOf, OneOf, Section, Share, Text, Threshold

JUDGE_MODELS = {"nli": "facebook/bart-large-mnli", "llm": "Qwen/Qwen3-4B-Instruct-2507"}


class _SuggestedName(NameOf):
    """An editor suggests the registered names. The whole study decides which names exist."""

    def _check(self, value: str) -> str:
        return value


Strategy = Annotated[str, NameOf(registry.strategy, lambda own: own.is_offered)]
Score = Annotated[str, NameOf(registry.score)]
AnyScore = Annotated[str, _SuggestedName(registry.score)]  # computed or imported
Method = Annotated[str, NameOf(registry.calibrator)]


class Runnable(Section):
    revision: Text | None = None
    dtype: Annotated[str, OneOf(["auto", "bfloat16", "float16", "float32", "nf4"])] = "auto"
    device: Annotated[str, OneOf(["auto", "cuda", "mps", "cpu"])] = "auto"


class SamplingKeys(Section):
    """How draws are made, once a model's own keys have been laid over the study's."""

    n: PositiveInt = 20
    ablation_n: PositiveInt | None = None
    temperature: float = Field(default=0.7, gt=0)
    max_tokens: PositiveInt = 64
    cot_max_tokens: PositiveInt = 256
    filters: Annotated[str, OneOf(["study", "checkpoint"])] = "study"
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: PositiveInt | None = None
    repetition_penalty: float = Field(default=1.0, gt=0)


class Sampling(SamplingKeys):
    @model_validator(mode="after")
    def _filters_have_one_source(self) -> Self:
        own = sorted(self.model_fields_set & {"top_p", "top_k", "repetition_penalty"})
        if self.filters == "checkpoint" and own:
            raise ValueError(f"'filters: checkpoint' would ignore '{own[0]}'. Remove one of them.")
        return self


class Verbalized(Section):
    max_tokens: PositiveInt = 256
    force_confidence: bool = False


class Images(Section):
    max_side: PositiveInt | None = 640
    skip_unreadable: bool = False


class Perturbation(Section):
    preset: Annotated[str, OneOf(["hedge", "vase"])] = "hedge"
    views: PositiveInt = 10
    keep_size: bool = False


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
    corrections: Text | None = None  # a folder, by default <study file's stem>.corrections


class Calibration(Section):
    methods: Annotated[list[Method], Field(min_length=1), Distinct] = [
        *["temperature_scaling", "platt", "platt_confidence", "isotonic", "histogram_binning"],
        *["hac_platt", "hac_platt_confidence", "hac_gate"],
    ]
    headline: Method = "platt"
    hac_scores: Annotated[list[AnyScore], Field(min_length=1), Distinct] | None = None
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


class Conformal(Section):
    alpha: float = Field(default=0.1, gt=0, lt=1)  # the share of sets that may miss the answer
