"""What a run would do and why, read from Snakemake's own dry run."""

import re
from collections.abc import Iterator
from typing import Any

from vlmcal.models.hardware import card_gb, gpus_needed
from vlmcal.planning.cluster import gpus_of
from vlmcal.planning.estimates import H100_GB, gpu_hours
from vlmcal.planning.outdated import why_outdated
from vlmcal.planning.plan import Plan
from vlmcal.planning.resources import Resources, request
from vlmcal.provenance import sidecar
from vlmcal.snakemake_glue.flags import MODEL_RULES

_JOB = re.compile(r"^(?:local)?rule (\w+):\n((?: {4}.*\n)+)", re.MULTILINE)
_REASONS = {  # Snakemake's words, in the order in which they count
    "Forced execution": "forced",
    "Missing output files": "not made yet",
    "Input files updated by another job": "follows another job",
    "Updated input files": "an input has changed",
    "Set of input files has changed": "it has other inputs",
    "Incomplete output files": "it was interrupted",
    "Params have changed": "its settings or code have changed",
    "Code has changed": "its rule has changed",
    "Software environment definition": "its conda environment has changed",
}


def forecast(plan: Plan, resources: Resources, dry_run: str) -> Iterator[dict[str, Any]]:
    """A row for each job."""
    for rule, block in _JOB.findall(dry_run):
        fields = dict(re.findall(r"^ {4}(\w+): (.*)$", block, re.MULTILINE))
        if rule in MODEL_RULES:
            yield _model_job(plan, resources, fields["wildcards"].removeprefix("digest="))
        elif rule == "ask":
            yield _load(plan, resources, fields["wildcards"].removeprefix("digest="))
        elif rule != "all":
            output = fields["output"].split(", ")[0]
            why = why_it_runs(plan, output, fields["reason"])
            yield {"rule": rule, "output": output, "why": why}


def why_it_runs(plan: Plan, output: str, reason: str) -> str:
    """What has changed since the output was made, or else Snakemake's reason in plain words."""
    found = sidecar.beside(plan.folder / output)
    own = why_outdated(found[1], plan) if found else None
    return own or next((words for said, words in _REASONS.items() if said in reason), reason)


def _load(plan: Plan, resources: Resources, digest: str) -> dict[str, Any]:
    """Its requests and hours are in the rows of the jobs whose outputs it makes."""
    jobs = plan.jobs_of(digest)
    needs_model = any(map(resources.workload.missing, jobs))
    return {
        "rule": "ask",
        "output": plan.output_of(jobs[0]),
        "outputs": list(map(plan.output_of, jobs)),
        "why": "loads a model once for several rules" if needs_model else "needs no model",
        "loads_model": needs_model and jobs[0].settings.model.has_files,
    }


def _model_job(plan: Plan, resources: Resources, digest: str) -> dict[str, Any]:
    job = plan.model_job(digest)
    missing, seconds = resources.workload.missing(job), resources.workload.seconds(job)
    load, left = plan.load_of(job), resources.workload.left_to_others(job)
    entries = len({own.model for own in plan.model_jobs if own.digest == digest})
    need = resources.need(job.rule, load.digest if load else digest)
    asked = request(need, plan.cluster, 1) if plan.cluster else {}
    estimate = None
    if seconds is None and need.gpu_gb:
        estimate = gpu_hours(
            resources.billions(job.settings.model, plan.study.all_models[job.model].size),
            gpus_of(asked) or gpus_needed(need.gpu_gb, card_gb(H100_GB)),
            missing,
            1 / resources.workload.sharers(job),
        )
    return {
        "rule": job.rule,
        "output": plan.output_of(job),
        "why": "the store lacks requests" if missing else "gathers stored requests, with no model",
        "model": job.model,
        "requests": {"to_compute": missing, "stored": max(0, job.requests - missing - left)},
        "shared_requests": entries * (missing + left) - missing,
        "device_hours": None if seconds is None else seconds * (gpus_of(asked) or 1) / 3600,
        "resources": asked,
        "estimated_gpu_hours": estimate,
        "loads_model": bool(missing) and not load and job.settings.model.has_files,
    }
