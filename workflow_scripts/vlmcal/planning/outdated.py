"""Why the study, as it stands now, would run a finished job otherwise."""

import json
from collections.abc import Container
from pathlib import PurePosixPath

from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.provenance.sidecar import Record

GONE = "the study no longer makes it"
_WORDS = {"content": "the data"}


def why_outdated(record: Record, plan: Plan) -> str | None:
    rule, wildcards = record["rule"], record["wildcards"]
    known: dict[str, Container[str]] = {
        "model": plan.study.all_models,
        "dataset": plan.study.datasets,
        "table": plan.results.tables,
        "figure": plan.results.figures,
    }
    if any(name not in known[key] for key, name in wildcards.items() if key in known):
        return GONE
    raw = (
        PurePosixPath(name).stem
        for role in ("outputs", "ratings", "baseline")
        for name in record["inputs"].get(role, ())
    )
    if set(raw) - {job.digest for job in plan.model_jobs}:
        return "the model or its requests have changed"
    try:
        now = json.loads(json.dumps(describe_job(plan, rule, wildcards)))
    except (KeyError, AttributeError):  # its section has left the study
        return GONE
    before, after = record["params"], now["params"]
    if changed := [k for k in before | after if before.get(k) != after.get(k)]:
        return f"{', '.join(_WORDS.get(key, key) for key in changed)} changed for {rule}"
    return f"the code of {rule} changed" if now["code_digest"] != record["code_digest"] else None
