"""Typed settings for tests that call the library directly, with a study's defaults for the rest."""

from vlmcal import registry
from vlmcal.analyses import catalogue
from vlmcal.models.spec import JudgeSpec, ModelSpec
from vlmcal.planning.plan import Plan
from vlmcal.study.methods import Judge
from vlmcal.study.model import Model
from vlmcal.study.prompts import Prompts
from vlmcal.study.schema import Study

MEDICAL = [
    *[
        "overconfidence",
        "posthoc",
        "comparison",
        "scaling",
        "prompting",
        "hac",
        "hallucination_ablation",
    ],
    *["signal_cost", "transfer", "sample_size", "cost", "published", "views"],
]
VERBALIZED = ["vanilla", "vanilla_cot", "punish", "top_k", "two_stage", "linguistic"]


def spec_of(**keys):
    usual = Model(id="a/b").model_dump(include=set(ModelSpec.model_fields))
    usual |= {"revision": "r", "dtype": "float32", "device": "cpu", "letter_prefix": ""}
    has_files = registry.backend[keys.get("backend", usual["backend"])].has_files
    return ModelSpec(
        **usual | {"max_side": 640, "plugin_digest": None, "has_files": has_files} | keys
    )


def judge_of(**keys):
    usual = Judge().model_dump(exclude={"clustering"})
    usual |= {"id": "a/b", "revision": "r", "dtype": "float32", "device": "cpu"}
    usual |= {"grade_prompt": Prompts().judge_grade, "cluster_prompt": Prompts().judge_cluster}
    return JudgeSpec(**usual | keys)


def sliced(schema, **values):
    """The slice of a study that sets nothing, under those of `values` that the slice has."""
    study = Study(
        name="s",
        models={"m": {"id": "a/b"}},
        datasets={"d": {"path": "d.csv"}},
        strategies=["swap", "sampling", "vanilla"],
    )
    return schema.of(
        Plan.model_construct(study=study),
        **{k: v for k, v in values.items() if k in schema.model_fields},
    )


def statistic(name, *frames, **values):
    """One of the built-in statistics, found by name as the workflow finds it."""
    found = catalogue.find("statistics", name)
    own = sliced(found.part.settings, **values).model_dump() if found.part.settings else {}
    return found.call(*frames, values=own)


def built_in(kind):
    """The names of all built-in statistics, tables or figures, by analysis."""
    return {own.name: list(getattr(own, kind)) for own in registry.analysis.built_ins()}


def medical(kind):
    return [name for analysis in MEDICAL for name in built_in(kind)[analysis]]
