"""What a run that is about to begin will do and reuse, read from Snakemake's graph of jobs."""

from datetime import datetime
from typing import Any

from vlmcal.planning.plan import Plan
from vlmcal.planning.workload import Workload
from vlmcal.provenance import sidecar
from vlmcal.snakemake_glue.failures import name_of
from vlmcal.snakemake_glue.forecast import why_it_runs


def outline(dag: Any, plan: Plan, workload: Workload, *, is_cached: bool) -> dict[str, Any]:
    """Jobs that only name another's outputs are left out."""
    jobs = [job for job in dag.jobs if not job.is_norun]
    due = [job for job in jobs if dag.needrun(job)]
    asked = [own for job in due if _asks(job) for own in plan.jobs_of(job.wildcards.digest)]
    # Entries that ask the very same have one job between them.
    finished = {own.digest: own.requests for own in plan.model_jobs if plan.is_finished(own)}
    begun = (own.requests - workload.missing(own) - workload.left_to_others(own) for own in asked)
    return {
        "jobs": [
            {"id": dag.jobid(job), "rule": job.rule.name, "name": name_of(job, plan)}
            | (_model_job(job, plan, workload) if _asks(job) else _other_job(job, plan, dag))
            for job in due
        ],
        "reused": [job.rule.name for job in jobs if not dag.needrun(job)],
        "requests": {
            "to_compute": sum(map(workload.missing, asked)),
            "stored": sum(finished.values()) + sum(max(0, count) for count in begun),
        },
        "is_cached": is_cached,
        "has_report": any(job.rule.name == "report" for job in jobs),
        "folder": str(plan.folder),
    }


def _asks(job: Any) -> bool:
    return job.wildcards.get("digest") is not None


def _model_job(job: Any, plan: Plan, workload: Workload) -> dict[str, Any]:
    own = plan.jobs_of(job.wildcards.digest)
    if not (missing := sum(map(workload.missing, own))):
        return {"kind": "gathering", "why": "only gathers stored requests, with no model"}
    seconds = [workload.seconds(one) for one in own]
    return {
        "kind": f"{job.rule.name} {own[0].model} {own[0].purpose}",
        "why": "the store lacks these requests",
        "size": missing,
        "earlier_seconds": None if None in seconds else sum(filter(None, seconds)),
    }


def _other_job(job: Any, plan: Plan, dag: Any) -> dict[str, Any]:
    output, seconds = str(job.output[0]), None
    if found := sidecar.beside(plan.folder / output):
        started, finished = (datetime.fromisoformat(found[1][k]) for k in ("started", "finished"))
        seconds = (finished - started).total_seconds()
    why = why_it_runs(plan, output, str(dag.reason(job)))
    return {"kind": job.rule.name, "why": why, "earlier_seconds": seconds}
