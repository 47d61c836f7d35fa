"""A job as its stage is told of it. Snakemake reruns a job whenever this changes."""

from typing import Any

from vlmcal.planning import params
from vlmcal.planning.plan import Plan
from vlmcal.provenance.code import code_digest

STAGES = {  # of the rules that do not share their stage's name
    **dict.fromkeys(["readout", "sample", "perturb", "verbalize"], "ask"),
    **dict.fromkeys(["timings", "rivals"], "gather"),
    "llm_judge": "judge",
    "statistics": "analyse",
}


def describe_job(plan: Plan, rule: str, wildcards: dict[str, str]) -> dict[str, Any]:
    stage = STAGES.get(rule, rule)
    settings, plug_ins = getattr(params, stage)(plan, **wildcards)
    module = f"vlmcal.stages.{stage}"
    job = {"rule": rule, "stage": module, "wildcards": wildcards, "params": settings}
    return job | {"code_digest": code_digest([module, *plug_ins])}
