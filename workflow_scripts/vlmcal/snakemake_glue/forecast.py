"""What a run would do and why, read from Snakemake's own dry run."""

import re
from collections.abc import Iterator
from typing import Any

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
}


def forecast(plan: Plan, dry_run: str) -> Iterator[dict[str, Any]]:
    """A row for each job."""
    resources = Resources(plan)
    for rule, block in _JOB.findall(dry_run):
        fields = dict(re.findall(r"^ {4}(\w+): (.*)$", block, re.MULTILINE))
        if rule in MODEL_RULES:
            yield _model_job(plan, resources, fields["wildcards"].removeprefix("digest="))
        elif rule == "ask":
            yield _load(plan, resources, fields["wildcards"].removeprefix("digest="))
        elif rule != "all":
            output = fields["output"].split(", ")[0]
            yield {"rule": rule, "output": output, "why": _why(plan, output, fields["reason"])}


def _why(plan: Plan, output: str, reason: str) -> str:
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
    }


def _model_job(plan: Plan, resources: Resources, digest: str) -> dict[str, Any]:
    job = plan.model_job(digest)
    missing, seconds = resources.workload.missing(job), resources.workload.seconds(job)
    load = plan.load_of(job)
    need = resources.need(job.rule, load.digest if load else digest)
    asked = request(need, plan.cluster, 1) if plan.cluster else {}
    return {
        "rule": job.rule,
        "output": plan.output_of(job),
        "why": "the store lacks requests" if missing else "gathers stored requests, with no model",
        "model": job.model,
        "requests": {"to_compute": missing, "stored": max(0, job.requests - missing)},
        "device_hours": None if seconds is None else seconds * asked.get("gpu", 1) / 3600,
        "resources": asked,
    }
