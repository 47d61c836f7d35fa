"""A job as its stage is told of it. Snakemake reruns a job whenever this changes."""

from importlib import import_module
from typing import Any

from vlmcal.names import SHARING_RULES
from vlmcal.planning.plan import Plan
from vlmcal.provenance.code import code_digest

STAGES = {  # of the rules that do not share their stage's name
    **dict.fromkeys(SHARING_RULES, "ask"),
    **dict.fromkeys(["timings", "rivals"], "gather"),
    "llm_judge": "judge",
    "judge_import": "import_outputs",
    "calibrate_imports": "calibrate",
    "published": "statistics",
}


def describe_job(plan: Plan, rule: str, wildcards: dict[str, str]) -> dict[str, Any]:
    module = f"vlmcal.stages.{STAGES.get(rule, rule)}"
    given = {"statistic": rule} if rule == "published" else wildcards
    settings = import_module(module).Settings.of(plan, **given)
    extensions = list(dict.fromkeys(settings.extensions()))
    return {
        "rule": rule,
        "stage": module,
        "wildcards": wildcards,
        "params": settings.model_dump(mode="json"),
        "plugins": [plan.plugin(own) for own in extensions if not own.is_built_in],
        "code_digest": code_digest([module, *settings.modules()], extensions),
    }
