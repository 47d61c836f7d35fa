"""`vlmcal plan`: what a run would do, why, and at what cost."""

import json
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from vlmcal.snakemake_glue.command import completed, dry_run


def plan_study(study_file: Path, results: Path, flags: list[str], *, as_json: bool) -> int:
    flags = completed(flags)
    with ThreadPoolExecutor(max_workers=1) as background:
        trying = background.submit(dry_run, study_file, results, flags)
        # These take over a second to import, which passes while Snakemake makes its dry run.
        from vlmcal.snakemake_glue.forecast import forecast
        from vlmcal.snakemake_glue.launch import plan_with_flags

        tried = trying.result()
    plan = plan_with_flags(study_file, results, flags)  # which names bad input, if there is any
    if tried.returncode:
        print(tried.stdout + tried.stderr, file=sys.stderr)
        return tried.returncode
    jobs = list(forecast(plan, tried.stdout))
    total = _total([job for job in jobs if "model" in job])
    if as_json:
        print(json.dumps({"jobs": jobs} | total))
    elif jobs:
        _show(jobs, total)
    else:
        print("Nothing would run: every result is up to date.")
    return 0


def _total(jobs: list[dict[str, Any]]) -> dict[str, Any]:
    untimed = [job for job in jobs if job["device_hours"] is None]
    return {
        "requests": {k: sum(job["requests"][k] for job in jobs) for k in ("to_compute", "stored")},
        "device_hours": sum(job["device_hours"] or 0 for job in jobs),
        "untimed_requests": sum(job["requests"]["to_compute"] for job in untimed),
    }


def _hours(total: dict[str, Any]) -> str:
    untimed, known = total["untimed_requests"], f"{total['device_hours']:.3g}"
    if untimed and untimed == total["requests"]["to_compute"]:
        return "no timings yet"
    return f"{known}, and {untimed} requests with no timings yet" if untimed else known


def _show(jobs: list[dict[str, Any]], total: dict[str, Any]) -> None:
    console, rules = Console(markup=False), Table("Rule", "Jobs", "Why")
    for (rule, why), count in Counter((job["rule"], job["why"]) for job in jobs).items():
        rules.add_row(rule, str(count), why)
    console.print(rules)
    by_model = defaultdict(list)
    for job in (job for job in jobs if "model" in job):
        by_model[job["model"]].append(job)
    models = Table("Model", "Jobs", "To compute", "Stored", "GPUs", "Device hours")
    for name, own in by_model.items():
        gpus, summed = max(job["resources"].get("gpu", 0) for job in own), _total(own)
        counts = map(str, (len(own), *summed["requests"].values(), gpus or "-"))
        models.add_row(name, *counts, _hours(summed))
    if by_model:
        console.print(models)
    requests = total["requests"]["to_compute"]
    print(f"{len(jobs)} jobs, {requests} requests to compute. Device hours: {_hours(total)}.")
